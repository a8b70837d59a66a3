// ARGSORT and TOP_K.
#include <algorithm>
#include <bit>
#include <utility>

#include "backend/ggml/kernels/interfaces/merge.h"
#include "backend/ggml/kernels/interfaces/sort.h"
#include "backend/ggml/kernels/interfaces/top_k.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"

namespace anygemm::plugin {
namespace {

uint32_t selecting_threads(const anygemm_shader_facts& facts, uint64_t columns) {
  return columns > 4096 && facts.max_invocations >= 4 * kThreads ? 4 * kThreads : kThreads;
}

// Six passes over the row, whose loops a driver may leave rolled.
uint64_t selecting_iterations(const anygemm_shader_facts& facts, uint64_t columns) {
  return 18 * divide_up(columns, selecting_threads(facts, columns)) + 1024;
}

}  // namespace

void add_sort(Builder& builder, const View& source, const ggml_tensor* sort, const View& order,
              const Routing& routing) {
  const View weights = optional_view(routing.result);
  const uint64_t columns = std::min<uint64_t>(source.extent[0], SortKernel::MOST_COLUMNS);
  const uint64_t blocks = source.rows() * divide_up(source.extent[0], columns);
  const uint64_t iterations = divide_up(columns, kThreads) * (columns / 4 + 128) + 256;
  uint32_t router = routing.sorts_logits ? SortKernel::SOFTMAX_LAST : SortKernel::SOFTMAX_FIRST;
  if (routing.result == nullptr) router = SortKernel::NO_ROUTER;
  builder.add(
      builder.is_pinned() && routing.result != nullptr ? "sort_portable" : "sort",
      SortKernel{.TEAM = kThreads, .ROUTER = router},
      {.extent = {source.extent[0], source.extent[1], source.extent[2]},
       .is_descending = sort->op_params[0] == GGML_SORT_ORDER_DESC,
       .order = order.address,
       .weights = weights.address,
       .source = source,
       .chosen = routing.chosen,
       .least_sum = routing.least_sum,
       .scale = routing.scale},
      builder.memory_bound(
          blocks, blocks * (divide_up(columns, kThreads) * (columns / 4 + 8) + 96) * kThreads, iterations),
      {source.range()}, {order.range(), weights.range()});
}

bool supports_sort(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return node->src[0]->type == GGML_TYPE_F32 && View(node->src[0]).has_rows() && ggml_is_contiguous(node);
}

size_t lower_sort(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const int merges = std::bit_width(divide_up(source.extent[0], SortKernel::MOST_COLUMNS) - 1);
  View order(node);
  View merged = merges != 0 ? builder.scratch(ScratchUse::intermediate, order.type, order.extent) : View();
  // The last merge must end in the node's own memory.
  if (merges % 2 != 0) std::swap(order, merged);
  add_sort(builder, source, node, order, {});
  for (uint64_t length = SortKernel::MOST_COLUMNS; length < source.extent[0]; length *= 2) {
    builder.add("merge", MergeKernel{},
                {.extent = {source.extent[0], source.extent[1], source.extent[2]},
                 .count = source.elements(),
                 .order = order.address,
                 .merged = merged.address,
                 .source = source,
                 .run_length = length,
                 .is_descending = node->op_params[0] == GGML_SORT_ORDER_DESC},
                builder.over_elements(source.elements(), 256, 32), {source.range(), order.range()},
                {merged.range()});
    std::swap(order, merged);
  }
  return 1;
}

bool supports_top_k(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  return supports_sort(node, facts) && node->ne[0] <= node->src[0]->ne[0] &&
         selecting_iterations(facts, node->src[0]->ne[0]) < facts.max_loop_iterations;
}

size_t lower_top_k(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View target(node);
  builder.add("top_k", TopKKernel{.THREADS = selecting_threads(builder.facts(), source.extent[0])},
              {.extent = {source.extent[0], source.extent[1], source.extent[2]},
               .chosen = target.extent[0],
               .target = target.address,
               .source = source},
              builder.serial_items(source.rows(), source.extent[0] * 24,
                                   selecting_iterations(builder.facts(), source.extent[0])),
              {source.range()}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
