#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "host/plan/element_type.h"

namespace anygemm::host {

enum class Layout : uint32_t { row_major = 0, column_major = 1 };
// per_row adds bias[i] to row i of the result and has m elements; per_column has n.
enum class Bias : uint32_t { none = 0, per_row = 1, per_column = 2 };
// GELU is the exact form, x * Phi(x).
enum class Activation : uint32_t { none = 0, relu = 1, gelu = 2, silu = 3 };

// How one operand lies in memory. Strides count elements. Batch dimension 0 is the inner one.
struct MatrixDesc {
  Type type = Type::f32;
  Layout layout = Layout::row_major;  // Of the matrix as stored, before it is transposed.
  bool transposed = false;
  uint64_t leading_dimension = 0;  // Zero: no gap between rows or columns.
  // Batch (i, j) lies at (i / batch_divisor[0]) * batch_stride[0] + (j / batch_divisor[1]) * batch_stride[1].
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};
};

// The types to which the caller lets an input be rounded.
struct Narrowing {
  bool f16 = false;
  bool bf16 = false;
};

// D = activation(alpha * op(A) * op(B) + beta * C + bias): op(A) is m x k, op(B) is k x n.
struct Problem {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  std::array<uint64_t, 2> batch_count{1, 1};
  MatrixDesc a;
  MatrixDesc b;
  MatrixDesc c;  // Ignored when beta is zero.
  MatrixDesc d;
  double alpha = 1.0;  // Rounded to f32 unless the product is f64, as is beta.
  double beta = 0.0;
  Bias bias = Bias::none;  // One contiguous vector, shared by all batches.
  Type bias_type = Type::f32;
  Activation activation = Activation::none;
  Narrowing narrowing;
};

enum class Operand : uint32_t { a, b, c, d, bias, workspace, marks };
inline constexpr size_t kOperandCount = 7;
std::string_view operand_name(Operand operand);

// Device or host memory: the first byte of an operand, and how many may be touched from there.
struct Span {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

struct Operands {
  std::array<Span, kOperandCount> spans{};
  Span& operator[](Operand operand) { return spans.at(static_cast<size_t>(operand)); }
  const Span& operator[](Operand operand) const { return spans.at(static_cast<size_t>(operand)); }
};

// A, B, C or D after its transpose: element (row, column) lies at row * row_stride + column * column_stride.
struct MatrixView {
  Type type = Type::f32;
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t row_stride = 0;
  uint64_t column_stride = 0;
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};

  [[nodiscard]] uint64_t batch_offset(uint64_t inner, uint64_t outer) const {
    return inner / batch_divisor[0] * batch_stride[0] + outer / batch_divisor[1] * batch_stride[1];
  }
};

MatrixView view_of(const Problem& problem, Operand operand);

// True when D has no element, so that nothing is read or written.
bool is_empty(const Problem& problem);
// False for A and B when alpha or k is zero, for C when beta is, and for everything in an empty problem.
bool is_used(const Problem& problem, Operand operand);
// From the first element of A, B, C, D or the bias to just past its last; zero if it is not used.
uint64_t extent_bytes(const Problem& problem, Operand operand);

}  // namespace anygemm::host
