#include "host/runtime/miniature.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "host/plan/arithmetic.h"
#include "host/plan/kernel.h"
#include "host/plan/order.h"
#include "host/plan/pairs.h"
#include "host/plan/portable.h"
#include "host/plan/product.h"
#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kRagged = 3;
constexpr uint64_t kWholeSteps = 3;
constexpr uint64_t kLeastSide = 16;
constexpr uint64_t kLeastDepth = 64;
// Lines start on 16 bytes, as the kernels' fast loads need.
constexpr uint64_t kLineAlignment = 16;
constexpr uint64_t kBlockDepth = 256;  // Whole blocks and groups of any format.
// A is packed in fragments only at sides where their padding adds little.
constexpr uint64_t kPackedDepth = 1024;
constexpr uint64_t kPackedRows = 64;
constexpr uint64_t kExperts = 3;

MatrixDesc matrix_like(const Storage& storage, bool is_row_major, uint64_t rows, uint64_t columns,
                       uint64_t inner_batches) {
  const uint64_t line = round_up(is_row_major ? columns : rows, kLineAlignment);
  const uint64_t elements = line * (is_row_major ? rows : columns);
  return {.type = storage.type,
          .layout = is_row_major ? Layout::row_major : Layout::column_major,
          .leading_dimension = line,
          .batch_stride = {elements, elements * inner_batches}};
}

Packing fragments_or_none(const Storage& input) {
  return input.packing == Packing::plain ? Packing::none : input.packing;
}

// A depth near this one at which a fixed order takes the kernels and passes that it takes for the product.
uint64_t in_same_order(uint64_t depth, const Product& product) {
  if (product.has_sums_at(Determinism::portable)) return std::max(depth, kChunkLength + kRagged);
  if (!product.has_sums_at(Determinism::batch)) return depth;
  return product.k >= kLeastStrandedDepth ? std::max(depth, kLeastStrandedDepth + kRagged)
                                          : std::min(depth, kLeastStrandedDepth - kBlockDepth);
}

// `problem` keeps whatever the kernels' view of it, `product`, does not turn round.
Miniature shrink(Problem problem, const Product& product, const Plan& plan) {
  const auto [tile_m, tile_n, tile_k] = plan.tile;
  Miniature small{.a_packing = fragments_or_none(product.a), .b_packing = fragments_or_none(product.b)};
  const bool is_routed = product.routing.experts != 0;
  const bool routes_columns = is_routed && product.n == 1;

  // It is no wider than it is tall, so it is not transposed.
  problem.n = routes_columns ? 1 : tile_n + kRagged;
  problem.m = std::max({uint64_t{tile_m}, problem.n, kLeastSide}) + kRagged;
  problem.k = in_same_order(std::max(kWholeSteps * tile_k, kLeastDepth) + kRagged, product);
  if (parse_kernel(plan.kernel).kernel.in_pairs) problem.k = std::max(problem.k, kLeastPairsDepth + kRagged);
  if (is_quantized(product.a.type)) problem.k = round_up(problem.k, kBlockDepth);
  if (small.a_packing != Packing::none) {
    problem.m = round_up(problem.m, kPackedRows);
    if (!is_quantized(product.a.type)) problem.k = round_up(problem.k, kPackedDepth);
  }
  const uint64_t inner = is_routed || product.batches() > 1 ? 2 : 1;
  problem.batch_count = {inner, routes_columns ? tile_n / 2 + kRagged : 1};
  if (is_routed) problem.routing = {.experts = kExperts, .id_stride = {1, inner}};

  problem.a = matrix_like(product.a, product.a.rows_are_lines, problem.m, problem.k, inner);
  problem.b = matrix_like(product.b, !product.b.rows_are_lines, problem.k, problem.n, inner);
  problem.c = matrix_like(product.c, product.c.rows_are_lines, problem.m, problem.n, inner);
  problem.d = matrix_like(product.d, product.d.rows_are_lines, problem.m, problem.n, inner);
  problem.bias = product.bias;
  problem.beta = product.has_c ? 1 : 0;
  problem.alpha = 1;
  if (product.is_int8()) {
    problem.has_a_scales = product.first_array.has_value();
    problem.has_b_scales = product.second_array.has_value();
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

Miniature miniature_of(const Request& request, const Plan& plan, const DeviceFacts& facts) {
  const Target target(facts);
  if (const auto* problem = std::get_if<Problem>(&request)) return shrink(*problem, {*problem, target}, plan);
  const auto& groups = std::get<std::vector<Problem>>(request);
  return shrink(groups.front(), {std::span(groups), target}, plan);
}

}  // namespace anygemm::host
