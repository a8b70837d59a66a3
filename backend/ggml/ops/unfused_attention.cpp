// Attention without FLASH_ATTN_EXT: a masked SOFT_MAX, and the MUL_MAT of the values by its result. A masked
// cell's probability is zero, but zero times infinity is NaN.
//
// For a few tokens, a kernel that skips such cells takes the GEMM's place. Otherwise the GEMM reads a
// finite copy of the values, and the softmax gives NaN to the queries that can see a cell which was not
// finite. The levels above `run` take token_product.cpp instead.
#include <algorithm>

#include "backend/ggml/kernels/interfaces/finite_values.h"
#include "backend/ggml/kernels/interfaces/weighted_values.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kMostFewTokens = 8;

uint64_t item_iterations(const View& values) { return 32 * divide_up(values.extent[0] / 4, kThreads) + 96; }

bool can_skip_cells(Lowering& lowering, const ggml_tensor* gemm) {
  const View values(gemm->src[0]);
  const View probabilities(gemm->src[1]);
  return probabilities.extent[1] <= kMostFewTokens && values.has_quads() && probabilities.has_quads() &&
         values.extent[3] == probabilities.extent[3] &&
         item_iterations(values) < lowering.builder.facts().max_loop_iterations;
}

void add_finite_copy(Builder& builder, const View& source, const View& target, const View& flags) {
  const uint32_t width = source.has_quads() ? 4 : 1;
  const uint64_t runs = source.extent[0] / width;
  const uint64_t items = divide_up(runs, FiniteValuesKernel::ITEM_RUNS) * source.extent[2] * source.extent[3];
  builder.add("finite_values", FiniteValuesKernel{.WIDTH = width, .TYPE = type_constant(source)},
              {.extent = {runs, source.extent[1], source.extent[2]},
               .run_stride = source.stride[0] * width,
               .flags = flags.address,
               .source = source,
               .target = target},
              builder.memory_bound(items, source.elements() * 32 / width, source.extent[1] / 4 + 64),
              {source.range()}, {target.range(), flags.range()});
}

}  // namespace

bool weighs_masked_values(const ggml_tensor* gemm) {
  const ggml_tensor* probabilities = gemm->src[1];
  return gemm->op == GGML_OP_MUL_MAT && probabilities->op == GGML_OP_SOFT_MAX &&
         probabilities->src[1] != nullptr && is_float(gemm->src[0]->type) && is_addressable(gemm);
}

size_t skip_masked_values(Lowering& lowering, size_t index) {
  const ggml_tensor* gemm = lowering.graph.nodes()[index];
  if (!weighs_masked_values(gemm) || !can_skip_cells(lowering, gemm)) return 0;
  const View values(gemm->src[0]);
  const View probabilities(gemm->src[1]);
  const View target(gemm);
  const uint64_t tokens = probabilities.extent[1];
  const uint64_t gqa_ratio = probabilities.extent[2] / values.extent[2];
  constexpr uint64_t kItemSide = WeightedValuesKernel::SIDE;
  const uint64_t items = divide_up(values.extent[1], kItemSide) * divide_up(tokens * gqa_ratio, kItemSide) *
                         values.extent[2] * values.extent[3];
  Builder& builder = lowering.builder;
  builder.add("weighted_values", WeightedValuesKernel{.TYPE = type_constant(values)},
              {.values = values,
               .probabilities = probabilities,
               .target = target,
               .cell_quads = values.extent[0] / 4,
               .dim = values.extent[1],
               .tokens = tokens,
               .key_heads = values.extent[2],
               .gqa_ratio = gqa_ratio},
              builder.memory_bound(items, items * values.extent[0] * kItemSide * 8, item_iterations(values)),
              {values.range(), probabilities.range()}, {target.range()});
  return 1;
}

size_t fuse_softmax_and_values(Lowering& lowering, size_t index) {
  const ggml_tensor* softmax = lowering.graph.nodes()[index];
  const ggml_tensor* gemm = lowering.graph.at(index + 1, GGML_OP_MUL_MAT);
  if (lowering.builder.is_pinned() || gemm == nullptr || gemm->src[1] != softmax ||
      !weighs_masked_values(gemm) || can_skip_cells(lowering, gemm) || !lowering.graph.is_private(softmax)) {
    return 0;
  }
  const View values(gemm->src[0]);
  const View probabilities(softmax);
  if (std::max({values.extent[1], probabilities.extent[2], probabilities.extent[3]}) > kMostHalf) return 0;

  Builder& builder = lowering.builder;
  const View finite = builder.scratch(ScratchUse::first_copy, values.type, values.extent);
  const View flags = builder.scratch(ScratchUse::second_copy, GGML_TYPE_I32,
                                     {values.extent[0], 1, values.extent[2], values.extent[3]});
  add_finite_copy(builder, values, finite, flags);
  add_softmax(builder, softmax, flags);
  return 1 + add_gemm(lowering, index + 1, finite);
}

}  // namespace anygemm::plugin
