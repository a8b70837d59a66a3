// Sparse attention: DeepSeek's lightning indexer, which scores every key for each token, and the mask of the
// best keys. The library multiplies a chunk of the tokens' heads by the keys, on matrix units and from any
// type of cache, and index_scores.comp adds up the heads.
#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "backend/ggml/kernels/interfaces/index_scores.h"
#include "backend/ggml/kernels/interfaces/unmask.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{128} << 20U;
constexpr int64_t kMostIndexerHeads = 1024;

// As a matrix with a row for each key.
View keys_of(const ggml_tensor* node, uint64_t stream) {
  return View(node->src[1]).part(3, stream, 1).permuted({0, 2, 1, 3});
}

uint64_t block_cells(const ggml_tensor* node) { return node->src[3] != nullptr ? node->src[3]->ne[0] : 1; }
uint64_t row_candidates(const ggml_tensor* node) {
  return node->src[1]->ne[0] * block_cells(node) + optional_view(node->src[4]).extent[0];
}

}  // namespace

bool supports_indexer(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const View queries(node->src[0]);
  return ggml_is_contiguous(node) && queries.elements() != 0 && node->src[0]->ne[1] <= kMostIndexerHeads &&
         as_left(keys_of(node, 0)) && View(node->src[2]).has_rows() && View(node->src[3]).has_rows() &&
         node->src[3]->type == GGML_TYPE_F16 && queries.extent[1] * node->ne[0] * sizeof(float) <= INT32_MAX;
}

size_t lower_indexer(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View queries = contiguous(builder, View(node->src[0]), ScratchUse::first_copy);
  const auto [width, heads, tokens, streams] = queries.extent;
  const uint64_t keys = node->ne[0];
  const uint64_t chunk = std::bit_floor(std::max<uint64_t>(kChunkBytes / (keys * heads * sizeof(float)), 1));
  constexpr uint32_t kParts = 4;
  for (uint64_t stream = 0; stream < streams; ++stream) {
    for (uint64_t first = 0; first < tokens; first += chunk) {
      const uint64_t count = std::min(chunk, tokens - first);
      const auto rows_of = [&](const ggml_tensor* tensor) {
        return View(tensor).part(3, stream % tensor->ne[3], 1).part(1, first, count);
      };
      const View weights = rows_of(node->src[2]);
      const View mask = rows_of(node->src[3]);
      const View target = rows_of(node);
      const View products =
          builder.scratch(ScratchUse::intermediate, GGML_TYPE_F32, {keys, heads * count, 1, 1});
      const uint64_t start = queries.part(3, stream, 1).part(2, first, count).address;
      add_product(lowering, keys_of(node, stream), View(GGML_TYPE_F32, {width, heads * count, 1, 1}, start),
                  products);
      builder.add(
          "index_scores", IndexScoresKernel{.PARTS = kParts},
          {.products = products.address,
           .weights = weights.address,
           .mask = mask.address,
           .target = target.address,
           .keys = keys,
           .heads = heads,
           .weight_stride = weights.stride[1],
           .mask_stride = mask.stride[1]},
          builder.memory_bound(count * divide_up(keys, kThreads / kParts), products.bytes(), heads + 16),
          {products.range(), weights.range(), mask.range()}, {target.range()});
    }
  }
  return 1;
}

bool supports_sparse_mask(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const auto has_no_gaps = [](const ggml_tensor* source) {
    return source == nullptr || ggml_is_contiguous(source);
  };
  return is_float(node->type) && node->type == node->src[0]->type && ggml_is_contiguous(node) &&
         View(node->src[0]).has_rows() && std::ranges::all_of(std::span(node->src).subspan(1), has_no_gaps) &&
         row_candidates(node) * View(node).rows() <= INT32_MAX;
}

size_t lower_sparse_mask(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View mask(node->src[0]);
  const View picks(node->src[1]);
  const View scores = optional_view(node->src[2]);
  const View blocks = optional_view(node->src[3]);
  const View extras = optional_view(node->src[4]);
  const View target(node);
  uint64_t all_picks = node->src[2] != nullptr ? scores.extent[0] : mask.extent[0];
  if (node->src[3] != nullptr) all_picks = blocks.extent[1];
  const uint64_t count = row_candidates(node) * target.rows();
  add_map(builder, {.inputs = MapKernel::NO_INPUT,
                    .function = MapKernel::FILL,
                    .d = target,
                    .parameters = {std::bit_cast<int32_t>(-INFINITY)}});
  builder.add("unmask", UnmaskKernel{.TYPE = type_constant(target)},
              {.extent = {row_candidates(node), target.extent[1], target.extent[2]},
               .count = count,
               .mask_extent = {mask.extent[1], mask.extent[2], mask.extent[3]},
               .cells = target.extent[0],
               .target = target.address,
               .picks = picks.address,
               .scores = scores.address,
               .blocks = blocks.address,
               .extras = extras.address,
               .mask = mask,
               .row_picks = picks.extent[0],
               .block_cells = block_cells(node),
               .all_picks = all_picks},
              builder.over_elements(count, 128, 1),
              {mask.range(), picks.range(), scores.range(), blocks.range(), extras.range()},
              {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
