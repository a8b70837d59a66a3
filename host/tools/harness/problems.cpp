#include "host/tools/harness/problems.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host::cases {

Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, Type input, Majors majors) {
  Problem problem{.m = m, .n = n, .k = k};
  problem.a = {.type = input, .layout = majors.a_along_k ? Layout::row_major : Layout::column_major};
  problem.b = {.type = input, .layout = majors.b_along_k ? Layout::column_major : Layout::row_major};
  problem.d = {.type = input == Type::i8 ? Type::i32 : (input == Type::f64 ? input : Type::f32),
               .layout = majors.d_along_m ? Layout::column_major : Layout::row_major};
  problem.c = problem.d;
  problem.bias_type = problem.d.type;
  return problem;
}

void pad_strides(Problem& problem, uint64_t multiple, uint64_t extra) {
  for (const auto& [operand, desc] : {std::pair{Operand::a, &problem.a}, std::pair{Operand::b, &problem.b},
                                      std::pair{Operand::c, &problem.c}, std::pair{Operand::d, &problem.d}}) {
    const MatrixView view = view_of(problem, operand);
    const uint64_t block = info(desc->type).length;
    desc->leading_dimension =
        round_up(std::max(view.row_stride, view.column_stride), multiple * block) + extra * block;
  }
}

Problem quantized_problem(uint64_t m, uint64_t n, uint64_t k, Type format) {
  Problem problem = dense_problem(m, n, k, Type::f32);
  problem.a.type = format;
  problem.groups = {
      .size = 32, .scale_type = format == Type::w4 ? Type::f16 : Type::bf16, .has_zeros = format == Type::w4};
  if (format == Type::fp8_e4m3) problem.groups = {.scale_type = Type::f32, .rows = 128};
  return problem;
}

Problem routed_problem(Type type, Layer layer) {
  Problem problem = is_quantized(type) ? quantized_problem(48, 1, 256, type) : dense_problem(21, 1, 72, type);
  problem.batch_count = {layer.used, layer.tokens};
  problem.routing = {.experts = layer.experts, .id_stride = {1, layer.used + 3}, .b_period = layer.b_rows};
  problem.a.batch_stride[0] = problem.m * problem.k;
  problem.b.batch_stride = {problem.k, problem.k * layer.b_rows};
  problem.d.batch_stride = {problem.m, problem.m * layer.used};
  return problem;
}

Kernel small_kernel(Family family, const Problem& problem, const DeviceFacts& facts) {
  const Target target(facts);
  const Gemm gemm(problem, target);
  const bool quantized = is_quantized(problem.a.type);
  Kernel kernel{.family = family,
                .mma_shape = {4, 4, family == Family::dot ? 32U : 4U},
                .grid = {8, 4, 1},
                .fragments = {1, 1, 2},
                .stages = 2};
  if (family == Family::scalar && quantized) kernel.fragments.k = 8;
  if (family == Family::dot2) kernel.mma_shape.k = 8;
  if (family == Family::dot_matrix) {
    const Extent shape = main_mma_shape(target.facts, MmaType::int8).value_or(Extent{16, 16, 16});
    kernel = {.family = family,
              .mma_type = MmaType::int8,
              .mma_shape = shape,
              .grid = {2, 1, 1},
              .fragments = {1, 2, 64 / shape.k},
              .stages = 2};
  }
  if (family == Family::vector)
    kernel = {.family = family,
              .mma_shape = {1, 1, quantized ? 32U : 4U},
              .grid = {4, 1, 8},
              .fragments = {2, 2, 1}};
  if (family == Family::matrix) {
    const MmaType type = problem.a.type == Type::i8 ? MmaType::int8 : MmaType::f16;
    kernel = {.family = family,
              .mma_type = type,
              .mma_shape = main_mma_shape(target.facts, type).value_or(Extent{}),
              .grid = {2, 1, 2},
              .fragments = {quantized ? 1U : 2U, 2, quantized ? 4U : 2U},
              .stages = quantized ? 2U : 1U,
              .a_packed = gemm.a.is_in_fragments(),
              .b_packed = gemm.b.is_in_fragments()};
  }
  return kernel;
}

PlanOptions forcing(const Kernel& kernel, uint32_t split) {
  return {.forced_kernel = name_of({kernel, split})};
}

}  // namespace anygemm::host::cases
