// Attention without FLASH_ATTN_EXT: a masked SOFT_MAX, and the MUL_MAT of the values by its result. A masked
// cell's probability is zero, but zero times infinity is NaN.
//
// For a few tokens, a kernel that skips such cells takes the product's place. Otherwise the product reads a
// finite copy of the values, and the softmax gives NaN to the queries that can see a cell which was not
// finite.
#include <algorithm>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kItemRuns = 8;  // As in finite_values.comp.
constexpr uint64_t kItemSide = 4;  // As in weighted_values.comp.
constexpr uint64_t kMostFewTokens = 8;

uint64_t item_iterations(const View& values) { return 32 * divide_up(values.extent[0] / 4, kThreads) + 96; }

// The levels above `run` are promises about the library's products.
bool can_skip_cells(Lowering& lowering, const ggml_tensor* product) {
  const View values(product->src[0]);
  const View probabilities(product->src[1]);
  return lowering.determinism == ANYGEMM_DETERMINISM_RUN && probabilities.extent[1] <= kMostFewTokens &&
         values.has_quads() && probabilities.has_quads() && values.extent[3] == probabilities.extent[3] &&
         item_iterations(values) < lowering.builder.facts().max_loop_iterations;
}

void add_finite_copy(Builder& builder, const View& source, const View& target, const View& flags) {
  const uint32_t width = source.has_quads() ? 4 : 1;
  const uint64_t runs = source.extent[0] / width;
  Push push;
  push.words({runs, source.extent[1], source.extent[2], source.stride[0] * width})
      .address(flags.address)
      .rows(source)
      .rows(target);
  const uint64_t items = divide_up(runs, kItemRuns) * source.extent[2] * source.extent[3];
  builder.add({"finite_values", {kThreads, width, type_constant(source)}}, push,
              builder.memory_load(items, source.elements() * 32 / width, source.extent[1] / 4 + 64),
              {source.range()}, {target.range(), flags.range()});
}

}  // namespace

bool weighs_masked_values(const ggml_tensor* product) {
  const ggml_tensor* probabilities = product->src[1];
  return product->op == GGML_OP_MUL_MAT && probabilities->op == GGML_OP_SOFT_MAX &&
         probabilities->src[1] != nullptr && is_float(product->src[0]->type) && is_addressable(product);
}

size_t lower_value_product(Lowering& lowering, size_t index) {
  const ggml_tensor* product = lowering.graph.nodes()[index];
  if (!weighs_masked_values(product) || !can_skip_cells(lowering, product)) return 0;
  const View values(product->src[0]);
  const View probabilities(product->src[1]);
  const View target(product);
  const uint64_t tokens = probabilities.extent[1];
  const uint64_t group = probabilities.extent[2] / values.extent[2];
  Push push;
  push.rows(values).rows(probabilities).rows(target);
  push.words({values.extent[0] / 4, values.extent[1], tokens, values.extent[2], group});
  const uint64_t items = divide_up(values.extent[1], kItemSide) * divide_up(tokens * group, kItemSide) *
                         values.extent[2] * values.extent[3];
  Builder& builder = lowering.builder;
  builder.add({"weighted_values", {kThreads, type_constant(values)}}, push,
              builder.memory_load(items, items * values.extent[0] * kItemSide * 8, item_iterations(values)),
              {values.range(), probabilities.range()}, {target.range()});
  return 1;
}

size_t fuse_value_product(Lowering& lowering, size_t index) {
  const ggml_tensor* softmax = lowering.graph.nodes()[index];
  const ggml_tensor* product = lowering.graph.at(index + 1, GGML_OP_MUL_MAT);
  if (product == nullptr || product->src[1] != softmax || !weighs_masked_values(product) ||
      can_skip_cells(lowering, product) || !lowering.graph.is_private(softmax)) {
    return 0;
  }
  const View values(product->src[0]);
  const View probabilities(softmax);
  if (std::max({values.extent[1], probabilities.extent[2], probabilities.extent[3]}) > kMostHalf) return 0;

  Builder& builder = lowering.builder;
  const View finite = builder.scratch(ScratchUse::first_copy, values.type, values.extent);
  const View flags = builder.scratch(ScratchUse::second_copy, GGML_TYPE_I32,
                                     {values.extent[0], 1, values.extent[2], values.extent[3]});
  add_finite_copy(builder, values, finite, flags);
  add_softmax(builder, softmax, flags);
  return 1 + add_product(lowering, index + 1, finite);
}

}  // namespace anygemm::plugin
