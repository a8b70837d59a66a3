// One description for the calls of all BLAS routines, so that the rest of the library has a single case.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace anygemm::blas {

// The type of A and B. C has the same, except that bf16 goes with an f32 C.
enum class Type { f32, f64, c32, c64, bf16 };

constexpr bool is_complex(Type type) { return type == Type::c32 || type == Type::c64; }
constexpr bool is_double(Type type) { return type == Type::f64 || type == Type::c64; }
constexpr int64_t output_bytes(Type type) { return (is_double(type) ? 8 : 4) * (is_complex(type) ? 2 : 1); }
constexpr int64_t input_bytes(Type type) { return type == Type::bf16 ? 2 : output_bytes(type); }
constexpr double flops_of_term(Type type) { return is_complex(type) ? 8 : 2; }

// A matrix or vector of the caller's. Strides count elements, and may be negative.
struct View {
  std::byte* first = nullptr;
  int64_t element_bytes = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t batch_stride = 0;
  bool is_conjugated = false;

  [[nodiscard]] View transposed() const {
    return {first, element_bytes, column_stride, row_stride, batch_stride, is_conjugated};
  }
  [[nodiscard]] View from(int64_t row, int64_t column, int64_t batch = 0) const {
    View rest = *this;
    rest.first += (row * row_stride + column * column_stride + batch * batch_stride) * element_bytes;
    return rest;
  }
  template <typename Real>
  [[nodiscard]] Real* at(int64_t row, int64_t column, int64_t batch = 0) const {
    return reinterpret_cast<Real*>(from(row, column, batch).first);
  }
};

enum class Triangle { both, upper, lower };

enum class Form {
  matrices,
  matrix_by_vector,
  rank_update,  // k and beta are 1.
};

// Every routine is one of these, on a triangle of C or on all of it:
//     C = alpha * A * B + beta * C
//     C = alpha * (A * B + B' * A') + beta * C     if `adds_mirror`
// A is m x k and B is k x n. A row-major call is transposed, so C's columns are contiguous unless it is
// a vector.
struct Call {
  int bad_argument = 0;  // Its place in the CBLAS list, from 1. If there is one, the rest means nothing.
  Type type = Type::f32;
  Form form = Form::matrices;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batches = 1;
  View a;
  View b;
  View c;
  std::complex<double> alpha;
  std::complex<double> beta;
  Triangle triangle = Triangle::both;
  bool adds_mirror = false;

  [[nodiscard]] bool is_empty() const { return m == 0 || n == 0 || batches == 0; }
  [[nodiscard]] bool multiplies() const { return !is_empty() && k != 0 && alpha != 0.0; }
  [[nodiscard]] int64_t total_k() const { return adds_mirror ? 2 * k : k; }
  [[nodiscard]] double flops() const {
    const double terms = static_cast<double>(m * n) * static_cast<double>(total_k() * batches);
    return flops_of_term(type) * (triangle == Triangle::both ? terms : terms / 2);
  }
  // The rows of a column that belong to the triangle.
  [[nodiscard]] int64_t first_row(int64_t column) const { return triangle == Triangle::lower ? column : 0; }
  [[nodiscard]] int64_t end_row(int64_t column) const { return triangle == Triangle::upper ? column + 1 : m; }
};

using PartVisitor = std::function<void(const Call&)>;

}  // namespace anygemm::blas
