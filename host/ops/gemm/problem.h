#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "host/core/element_type.h"
#include "host/plan/operands.h"

// A GEMM as its caller describes it: sizes, types, layouts and the epilogue.
namespace anygemm::host {

enum class Layout : uint32_t { row_major = 0, column_major = 1 };
// per_row adds bias[i] to row i of the result and has m elements; per_column has n.
enum class Bias : uint32_t { none = 0, per_row = 1, per_column = 2 };
// GELU is the exact form, x * Phi(x).
enum class Activation : uint32_t { none = 0, relu = 1, gelu = 2, silu = 3 };

// What the bits of a result may depend on: docs/numerics.md.
enum class Determinism : uint32_t { run = 0, batch = 1, portable = 2 };

// The order in which a packing plan left A or B. It belongs to the device and driver that wrote it.
enum class Packing : uint32_t {
  none = 0,
  plain = 1,  // The order that it had, without gaps: nothing else is better on this device.
  f16_fragments = 2,
  bf16_fragments = 3,
  int8_fragments = 4,
  int8_activations = 5,      // Activations rounded to 8 bits.
  portable_activations = 6,  // The same, by the rule of Determinism::portable.
  f16_pairs = 7,             // Split-f16. Only a GEMM's own first pass writes it.
};

constexpr bool is_quantized_activations(Packing packing) {
  return packing == Packing::int8_activations || packing == Packing::portable_activations;
}

// How one operand lies in memory. Strides count elements, and are whole blocks of a quantized type.
// Batch dimension 0 is the inner one.
struct MatrixDesc {
  Type type = Type::f32;
  Layout layout = Layout::row_major;  // Of the matrix as stored, before it is transposed.
  bool transposed = false;
  uint64_t leading_dimension = 0;  // Zero: no gap between rows or columns.
  // Batch (i, j) lies at (i / batch_divisor[0]) * batch_stride[0] + (j / batch_divisor[1]) * batch_stride[1].
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};
  // A packed operand has no leading dimension, and its batch strides count whole matrices.
  Packing packing = Packing::none;
};

// The types to which the caller lets an input be rounded.
struct Narrowing {
  bool f16 = false;
  bool bf16 = false;
  bool int8 = false;       // Float B against quantized A: each 32 along k become bytes under one scale.
  bool f16_pairs = false;  // f32 A and B: each element becomes two f16, where that costs no accuracy.

  auto operator<=>(const Narrowing&) const = default;
};

// Weight groups, for an A of w4, w8 or fp8: a weight is scale * (code - zero point). Operand::a_scales and
// Operand::a_zeros (one unsigned byte each) are [matrix of A][rows of groups][group] without gaps. A's
// matrices are those that its batch strides tell apart, inner first.
struct Groups {
  uint32_t size = 0;            // 32, 64 or 128; zero for a whole row.
  Type scale_type = Type::f16;  // Or bf16; for fp8, also f32.
  bool has_zeros = false;       // Without them the zero point is 8 for w4 and 128 for w8. fp8 has none.
  uint32_t rows = 1;            // For fp8, also 128, or zero for all. The last group may have fewer.

  auto operator<=>(const Groups&) const = default;

  // The row of the arrays that serves a row of A, and how many rows they have.
  [[nodiscard]] uint64_t array_row(uint64_t row) const { return rows == 0 ? 0 : row / rows; }
  [[nodiscard]] uint64_t array_rows(uint64_t m) const { return m == 0 ? 0 : array_row(m - 1) + 1; }
};

// Batch (i, j) takes the A of expert ids[i * id_stride[0] + j * id_stride[1]], an i32 in Operand::ids.
// Experts lie a.batch_stride[0] apart; A's other batch fields are ignored. For an id that is negative or not
// below `experts`, A and B are not read and the sums are zero.
struct Routing {
  uint64_t experts = 0;  // Zero: no routing.
  std::array<uint64_t, 2> id_stride{0, 0};
  uint64_t b_period = 0;  // If not zero, B takes its inner batch index modulo this, before its divisor.
};

// D = activation(alpha * op(A) * op(B) + beta * C + bias): op(A) is m x k, op(B) is k x n.
//
// A may be quantized, with its blocks along k, against float B. i8 A goes with i8 B, and their sums are
// exact. An i32 D takes i32 C and bias, integer alpha and beta, and ReLU at most, and wraps. Any other D
// (f32, f16, bf16, or i8 rounded to nearest even and saturated) is computed in f32 from alpha * sum *
// a_scales[row] * b_scales[column].
struct Problem {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  std::array<uint64_t, 2> batch_count{1, 1};
  MatrixDesc a;
  MatrixDesc b;
  MatrixDesc c;  // Ignored when beta is zero.
  MatrixDesc d;
  double alpha = 1.0;  // Rounded to f32 unless the GEMM is f64, as is beta.
  double beta = 0.0;
  Bias bias = Bias::none;  // One contiguous vector, shared by all batches.
  Type bias_type = Type::f32;
  Activation activation = Activation::none;
  Narrowing narrowing;
  Groups groups;
  // Of an i8 GEMM: f32 [matrix of A][m], and f32 [matrix of B][n].
  bool has_a_scales = false;
  bool has_b_scales = false;
  Routing routing;
  Determinism determinism = Determinism::run;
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
// How many of A's, B's, C's or D's matrices the batches tell apart, along each batch axis.
std::array<uint64_t, 2> distinct_matrices(const Problem& problem, Operand operand);
// The weight groups in a row of w4 or w8.
uint64_t group_count(const Problem& problem);
// Whether A's weights have offsets, or zero points.
bool has_offsets(Type a_type, const Groups& groups);
// The problem's narrowing, without int8 where the weights are floats.
Narrowing usable_narrowing(const Problem& problem);
// From the first element of an operand to just past its last; zero if it is not used. The size of a packed
// operand depends on the device, so it is zero here, and only a plan knows it.
uint64_t extent_bytes(const Problem& problem, Operand operand);

}  // namespace anygemm::host
