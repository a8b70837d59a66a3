#include "host/ops/gemm/validate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/portable.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Far beyond any memory, and low enough that sums of a few sizes cannot wrap.
constexpr uint64_t kMaxExtentBytes = uint64_t{1} << 60;
constexpr uint64_t kMaxGroups = uint64_t{1} << 20U;

[[noreturn]] void refuse(Operand operand, const std::string& fault) {
  throw Error(Failure::invalid_argument, std::string(operand_name(operand)) + fault);
}

[[noreturn]] void refuse_overlapping_batches(Operand operand) {
  refuse(operand, ".batch_stride makes batches of the output overlap");
}

void check_dimension(const char* name, uint64_t value) {
  if (value > kMaxDimension) {
    throw Error(Failure::invalid_argument,
                std::string(name) + " is " + to_string(value) + "; the most is " + to_string(kMaxDimension));
  }
}

void check_matrix(const Problem& problem, Operand operand, const MatrixDesc& desc) {
  if (desc.batch_divisor[0] == 0 || desc.batch_divisor[1] == 0) {
    refuse(operand, ".batch_divisor is 0; it is 1 for a matrix that is not broadcast");
  }
  if (desc.packing != Packing::none) {
    if (operand != Operand::a && operand != Operand::b) refuse(operand, " is packed; only a and b may be");
    return;
  }
  const MatrixView view = view_of(problem, operand);
  const bool rows_are_contiguous = (desc.layout == Layout::row_major) != desc.transposed;
  const uint64_t length = rows_are_contiguous ? view.columns : view.rows;
  if (desc.leading_dimension != 0 && desc.leading_dimension < length) {
    refuse(operand, ".leading_dimension is " + to_string(desc.leading_dimension) + ", but each " +
                        (desc.layout == Layout::row_major ? "row" : "column") + " holds " +
                        to_string(length) + " elements");
  }
  if (extent_bytes(problem, operand) > kMaxExtentBytes) {
    refuse(operand, "'s size overflows: check its leading_dimension and batch_stride, and batch_count");
  }
}

std::string name_of(Type type) { return std::string(info(type).name); }

// The types that may stand beside an A, in B, in D, and in C and the bias.
struct Partners {
  bool (*input)(Type);
  bool (*output)(Type);
  bool (*addend)(Type);
  const char* rule;
};

Partners partners_of(const Problem& problem) {
  constexpr auto kF64 = [](Type type) { return type == Type::f64; };
  constexpr auto kFloat = [](Type type) { return is_float(type) && type != Type::f64; };
  constexpr auto kI8 = [](Type type) { return type == Type::i8; };
  constexpr auto kI32 = [](Type type) { return type == Type::i32; };
  constexpr auto kFloatOrI8 = [](Type type) {
    return type == Type::i8 || (is_float(type) && type != Type::f64);
  };
  if (problem.a.type == Type::f64) return {kF64, kF64, kF64, "f64 does not mix with other types"};
  if (problem.a.type != Type::i8) {
    return {kFloat, kFloat, kFloat,
            "that needs f32, f16 or bf16 here (f64 does not mix, and only a may be quantized)"};
  }
  if (problem.d.type == Type::i32)
    return {kI8, kI32, kI32, "a GEMM with exact results has i8 inputs, and i32 elsewhere"};
  return {kI8, kFloatOrI8, kFloatOrI8, "a scaled GEMM has i8 inputs, and f32, f16, bf16 or i8 elsewhere"};
}

void check_types(const Problem& problem) {
  if (problem.a.type == Type::i32) refuse(Operand::a, " is i32, which is only an output type");
  const Partners partners = partners_of(problem);
  const auto check = [&](Operand operand, Type type, bool (*fits)(Type)) {
    if (!fits(type))
      refuse(operand, " is " + name_of(type) + " and a is " + name_of(problem.a.type) + "; " + partners.rule);
  };
  check(Operand::b, problem.b.type, partners.input);
  check(Operand::d, problem.d.type, partners.output);
  if (is_used(problem, Operand::c)) check(Operand::c, problem.c.type, partners.addend);
  if (is_used(problem, Operand::bias)) check(Operand::bias, problem.bias_type, partners.addend);
  if ((problem.has_a_scales || problem.has_b_scales) &&
      (problem.a.type != Type::i8 || problem.d.type == Type::i32)) {
    refuse(problem.has_a_scales ? Operand::a_scales : Operand::b_scales,
           " are asked for; they belong to an i8 GEMM whose output is not i32");
  }
}

void check_exact_epilogue(const Problem& problem) {
  for (const auto& [name, value] : {std::pair{"alpha", problem.alpha}, std::pair{"beta", problem.beta}}) {
    if (value >= INT32_MIN && value <= INT32_MAX && std::floor(value) == value) continue;
    throw Error(Failure::invalid_argument,
                std::string(name) + " must be an integer that fits i32, as d is i32");
  }
  if (problem.activation != Activation::none && problem.activation != Activation::relu) {
    throw Error(Failure::invalid_argument, "activation must be none or ReLU, as d is i32");
  }
}

// Rounded to infinity, such a factor would make every element infinite or NaN.
void check_factors_fit_f32(const Problem& problem) {
  for (const auto& [name, value] : {std::pair{"alpha", problem.alpha}, std::pair{"beta", problem.beta}}) {
    if (!std::isfinite(value) || std::isfinite(std::bit_cast<float>(nearest_f32_bits(value)))) continue;
    throw Error(Failure::invalid_argument,
                std::string(name) + " is beyond the range of f32, and the GEMM is not f64");
  }
}

void check_blocks(const Problem& problem) {
  const MatrixDesc& a = problem.a;
  const auto check_whole = [&](const char* name, uint64_t value, uint64_t length, const char* noun) {
    if (value % length == 0) return;
    throw Error(Failure::invalid_argument, std::string(name) + " is " + to_string(value) +
                                               ", which is not a whole number of " + name_of(a.type) + " " +
                                               noun + " of " + to_string(length));
  };
  const uint32_t length = info(a.type).length;
  check_whole("k", problem.k, length, "blocks");
  if ((a.layout == Layout::row_major) == a.transposed) {
    refuse(Operand::a, " is quantized along k, so it must be row-major, or column-major and transposed");
  }
  if (a.packing == Packing::none) {
    check_whole("a.leading_dimension", a.leading_dimension, length, "blocks");
    for (const uint64_t stride : view_of(problem, Operand::a).batch_stride)
      check_whole("a.batch_stride", stride, length, "blocks");
  }
  if (!is_groupwise(a.type)) return;
  const Groups& groups = problem.groups;
  if (groups.size != 0 && groups.size != 32 && groups.size != 64 && groups.size != 128) {
    throw Error(Failure::invalid_argument, "the weight group size is " + to_string(groups.size) +
                                               "; it must be 32, 64, 128, or 0 for a whole row");
  }
  if (groups.size != 0) check_whole("k", problem.k, groups.size, "weight groups");
  const bool takes_f32 = is_fp8(a.type);
  if (groups.scale_type != Type::f16 && groups.scale_type != Type::bf16 &&
      (!takes_f32 || groups.scale_type != Type::f32)) {
    refuse(Operand::a_scales, " are " + name_of(groups.scale_type) + "; the scales of " + name_of(a.type) +
                                  (takes_f32 ? " must be f32, f16 or bf16" : " must be f16 or bf16"));
  }
  if (is_fp8(a.type) && groups.has_zeros) refuse(Operand::a_zeros, " are given, but fp8 has no zero points");
  if (groups.rows != 1 && (!is_fp8(a.type) || (groups.rows != 0 && groups.rows != 128))) {
    throw Error(Failure::invalid_argument, "a weight group has " + to_string(groups.rows) +
                                               " rows; it must have 1, or for fp8 128, or 0 for all");
  }
}

void check_output_elements_are_distinct(const Problem& problem) {
  for (size_t axis = 0; axis < 2; ++axis) {
    if (problem.batch_count.at(axis) > 1 && problem.d.batch_divisor.at(axis) != 1) {
      refuse(Operand::d, ".batch_divisor must be 1: an output cannot be broadcast");
    }
  }
  if (distinct_matrices(problem, Operand::d) != problem.batch_count) refuse_overlapping_batches(Operand::d);
  check_batches_are_apart(problem, Operand::d);
}

Axes axes_of_matrix(const Problem& problem, Operand operand) {
  const MatrixView view = view_of(problem, operand);
  const bool is_row_major = view.column_stride == 1 && (view.row_stride != 1 || view.rows == 1);
  const auto [inner, outer] = distinct_matrices(problem, operand);
  const auto axis = [&](uint64_t stride, uint64_t count) { return Axis{bytes_of(view.type, stride), count}; };
  return axes_with_gaps(
      bytes_of(view.type, is_row_major ? view.columns : view.rows),
      {is_row_major ? axis(view.row_stride, view.rows) : axis(view.column_stride, view.columns),
       axis(view.batch_stride[0], inner), axis(view.batch_stride[1], outer)});
}

bool lie_alike(const Problem& problem, const MatrixView& x, const MatrixView& y) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const bool same = x.batch_stride.at(axis) == y.batch_stride.at(axis) &&
                      x.batch_divisor.at(axis) == y.batch_divisor.at(axis);
    if (problem.batch_count.at(axis) > 1 && !same) return false;
  }
  return element_bytes(x.type) == element_bytes(y.type) && (x.rows == 1 || x.row_stride == y.row_stride) &&
         (x.columns == 1 || x.column_stride == y.column_stride);
}

}  // namespace

void validate(const Problem& problem) {
  check_dimension("m", problem.m);
  check_dimension("n", problem.n);
  check_dimension("k", problem.k);
  check_dimension("the number of experts", problem.routing.experts);
  check_types(problem);
  if (problem.d.type == Type::i32) check_exact_epilogue(problem);
  if (problem.d.type != Type::f64) check_factors_fit_f32(problem);
  if (problem.determinism == Determinism::portable && problem.a.type == Type::f64)
    throw Error(Failure::unsupported,
                "f64 has no portable form; ask for the determinism level batch or run instead");
  if (is_quantized(problem.a.type)) check_blocks(problem);
  check_matrix(problem, Operand::a, problem.a);
  check_matrix(problem, Operand::b, problem.b);
  if (is_used(problem, Operand::c)) check_matrix(problem, Operand::c, problem.c);
  check_matrix(problem, Operand::d, problem.d);
  for (const Operand operand : {Operand::a_scales, Operand::b_scales, Operand::ids}) {
    if (extent_bytes(problem, operand) > kMaxExtentBytes)
      refuse(operand, "' size overflows: check the strides and batch_count");
  }
  if (!is_empty(problem)) check_output_elements_are_distinct(problem);
}

void validate_group_count(uint64_t count) {
  if (count <= kMaxGroups) return;
  throw Error(Failure::invalid_argument,
              "there are " + to_string(count) + " groups; the most is " + to_string(kMaxGroups));
}

// Taken from the shortest stride up, each axis must step over everything inside it. Batches may thus
// interleave with rows, as the heads of an attention layer do.
void check_batches_are_apart(const Problem& problem, Operand operand) {
  const MatrixView view = view_of(problem, operand);
  const auto [inner, outer] = distinct_matrices(problem, operand);
  std::array<std::pair<uint64_t, uint64_t>, 4> axes{{{view.row_stride, view.rows},
                                                     {view.column_stride, view.columns},
                                                     {view.batch_stride[0], inner},
                                                     {view.batch_stride[1], outer}}};
  std::sort(axes.begin(), axes.end());
  uint64_t covered = 1;
  for (const auto& [stride, count] : axes) {
    if (count == 1) continue;
    if (stride < covered) refuse_overlapping_batches(operand);
    covered += stride * (count - 1);
  }
}

OperandNeeds operand_needs(const Problem& problem, uint64_t workspace_bytes) {
  OperandNeeds needs;
  const auto set = [&](Operand operand, uint64_t bytes, uint64_t alignment) {
    needs.bytes.at(static_cast<size_t>(operand)) = bytes;
    needs.alignment.at(static_cast<size_t>(operand)) = static_cast<uint8_t>(alignment);
  };
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d}) {
    const uint64_t bytes = extent_bytes(problem, operand);
    set(operand, bytes, alignment_of(view_of(problem, operand).type));
    if (bytes != 0) needs.matrix_axes.at(static_cast<size_t>(operand)) = axes_of_matrix(problem, operand);
  }
  set(Operand::bias, extent_bytes(problem, Operand::bias), element_bytes(problem.bias_type));
  set(Operand::a_scales, extent_bytes(problem, Operand::a_scales),
      is_groupwise(problem.a.type) ? element_bytes(problem.groups.scale_type) : 4);
  set(Operand::a_zeros, extent_bytes(problem, Operand::a_zeros), 1);
  set(Operand::b_scales, extent_bytes(problem, Operand::b_scales), 4);
  set(Operand::ids, extent_bytes(problem, Operand::ids), 4);
  if (is_used(problem, Operand::ids)) {
    const auto axis = [&](size_t index) {
      return Axis{problem.routing.id_stride.at(index) * sizeof(int32_t), problem.batch_count.at(index)};
    };
    needs.id_axes = axes_with_gaps(sizeof(int32_t), {axis(0), axis(1)});
  }
  set(Operand::workspace, workspace_bytes, kWorkspaceAlignment);
  set(Operand::marks, 0, sizeof(uint32_t));
  needs.c_lies_like_d = lie_alike(problem, view_of(problem, Operand::c), view_of(problem, Operand::d));
  return needs;
}

}  // namespace anygemm::host
