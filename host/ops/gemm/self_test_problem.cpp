#include "host/ops/gemm/self_test_problem.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/split_f16.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kRagged = 3;
constexpr uint64_t kWholeSteps = 3;
constexpr uint64_t kLeastSide = 16;
constexpr uint64_t kLeastK = 64;
// Rows or columns start on 16 bytes, as the kernels' fast loads need.
constexpr uint64_t kLineAlignment = 16;
constexpr uint64_t kBlockK = 256;  // Whole blocks and weight groups of any format.
// A is packed in fragments only at sides where their padding adds little.
constexpr uint64_t kPackedK = 1024;
constexpr uint64_t kPackedRows = 64;
constexpr uint64_t kExperts = 3;

MatrixDesc matrix_like(const Storage& storage, bool is_row_major, uint64_t rows, uint64_t columns,
                       uint64_t inner_batches) {
  const uint64_t leading = round_up(is_row_major ? columns : rows, kLineAlignment);
  const uint64_t elements = leading * (is_row_major ? rows : columns);
  return {.type = storage.type,
          .layout = is_row_major ? Layout::row_major : Layout::column_major,
          .leading_dimension = leading,
          .batch_stride = {elements, elements * inner_batches}};
}

Packing fragments_or_none(const Storage& input) {
  return input.packing == Packing::plain ? Packing::none : input.packing;
}

// A K near this one at which a fixed order takes the kernels and passes that it takes for the GEMM.
uint64_t in_same_order(uint64_t k, const Gemm& gemm) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return std::max(k, kChunkLength + kRagged);
  if (!gemm.has_fixed_order_at(Determinism::batch)) return k;
  return gemm.k >= kLeastInterleavedK ? std::max(k, kLeastInterleavedK + kRagged)
                                      : std::min(k, kLeastInterleavedK - kBlockK);
}

// `gemm` may be the transpose of `problem`, so whatever a transpose changes is taken from `gemm`.
SelfTestProblem shrink(Problem problem, const Gemm& gemm, const Plan& plan) {
  const auto [tile_m, tile_n, tile_k] = plan.tile;
  SelfTestProblem small{.a_packing = fragments_or_none(gemm.a), .b_packing = fragments_or_none(gemm.b)};
  const bool is_routed = gemm.routing.experts != 0;
  const bool routes_columns = is_routed && gemm.n == 1;

  // It is no wider than it is tall, so it is not transposed.
  problem.n = routes_columns ? 1 : tile_n + kRagged;
  const Kernel kernel = parse_kernel(plan.kernel).kernel;
  const bool is_gemv = family_of(kernel.family).is_gemv;
  if (is_gemv) problem.n = gemm.n;
  problem.m = std::max({uint64_t{tile_m}, problem.n, kLeastSide}) + kRagged;
  problem.k = in_same_order(std::max(kWholeSteps * tile_k, kLeastK) + kRagged, gemm);
  if (kernel.split_f16) problem.k = std::max(problem.k, kLeastSplitF16K + kRagged);
  if (is_quantized(gemm.a.type) || is_gemv) problem.k = round_up(problem.k, kBlockK);
  if (small.a_packing != Packing::none) {
    problem.m = round_up(problem.m, kPackedRows);
    if (!is_quantized(gemm.a.type)) problem.k = round_up(problem.k, kPackedK);
  }
  // A GEMV kernel takes all of K in one dispatch, so a greater depth might pass a limit on loops.
  if (is_gemv) problem.k = std::min(problem.k, gemm.k);
  const uint64_t inner = is_routed || gemm.batches() > 1 ? 2 : 1;
  problem.batch_count = {inner, routes_columns ? tile_n / 2 + kRagged : 1};
  if (is_routed) problem.routing = {.experts = kExperts, .id_stride = {1, inner}};

  problem.a = matrix_like(gemm.a, gemm.a.is_row_major, problem.m, problem.k, inner);
  problem.b = matrix_like(gemm.b, !gemm.b.is_row_major, problem.k, problem.n, inner);
  // A single element counts as a row, and a GEMV kernel writes only columns.
  problem.c = matrix_like(gemm.c, gemm.c.is_row_major && !is_gemv, problem.m, problem.n, inner);
  problem.d = matrix_like(gemm.d, gemm.d.is_row_major && !is_gemv, problem.m, problem.n, inner);
  problem.bias = gemm.bias;
  problem.beta = gemm.has_c ? 1 : 0;
  problem.alpha = 1;
  if (gemm.is_int8()) {
    problem.has_a_scales = gemm.first_array.has_value();
    problem.has_b_scales = gemm.second_array.has_value();
    // Sums of bytes would overflow f16 and saturate i8.
    if (problem.d.type != Type::i32 && !problem.has_a_scales && !problem.has_b_scales)
      problem.alpha = 1 / (256 * std::sqrt(static_cast<double>(problem.k)));
  }
  small.problem = problem;
  KernelChoice choice = parse_kernel(plan.kernel);
  choice.split = std::min(choice.split, 2U);
  small.options.forced_kernel = name_of(choice);
  small.options.keeps_long_table =
      std::ranges::any_of(plan.pipelines, [](const PipelineKey& key) { return key.module == kTableModule; });
  return small;
}

}  // namespace

SelfTestProblem self_test_problem(const Request& request, const Plan& plan, const DeviceFacts& facts) {
  const Target target(facts);
  if (const auto* problem = std::get_if<Problem>(&request)) return shrink(*problem, {*problem, target}, plan);
  const auto& groups = std::get<std::vector<Problem>>(request);
  return shrink(groups.front(), {std::span(groups), target}, plan);
}

}  // namespace anygemm::host
