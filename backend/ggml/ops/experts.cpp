// What stands around the products of a mixture of experts: the router, the biases, and the weighted sum.
#include <cmath>

#include "backend/ggml/kernels/interfaces/add_indexed.h"
#include "backend/ggml/kernels/interfaces/mix_experts.h"
#include "backend/ggml/kernels/interfaces/sort.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"

namespace anygemm::plugin {
namespace {

constexpr int64_t kMostMixedExperts = 32;

// SUM_ROWS, CLAMP and DIV, which make the weights add up to 1.
bool fuse_normalising(const Graph& graph, size_t index, Routing& routing) {
  const ggml_tensor* sum = graph.at(index, GGML_OP_SUM_ROWS);
  const ggml_tensor* clamp = graph.at(index + 1, GGML_OP_CLAMP);
  const ggml_tensor* quotient = graph.at(index + 2, GGML_OP_DIV);
  if (sum == nullptr || clamp == nullptr || quotient == nullptr) return false;
  const ggml_tensor* rows = sum->src[0];
  if (rows->op != GGML_OP_RESHAPE || !graph.feeds(routing.result, rows->src[0]) ||
      !graph.is_private(rows, 2) || View(rows).extent[0] != routing.chosen || clamp->src[0] != sum ||
      !graph.is_private(sum) || quotient->src[0] != rows || quotient->src[1] != clamp ||
      !graph.is_private(clamp) || float_parameter(clamp, 0) < 0 || !std::isinf(float_parameter(clamp, 1))) {
    return false;
  }
  routing.result = quotient;
  routing.least_sum = float_parameter(clamp, 0);
  return true;
}

// Whether the view takes one expert's row of each token.
bool is_expert(const Graph& graph, const ggml_tensor* view, const ggml_tensor* weighted, uint64_t expert) {
  const View all(weighted);
  const View one(view);
  return view->op == GGML_OP_VIEW && view->src[0] == weighted && graph.is_private(view) &&
         one.address == all.address + expert * all.stride[1] &&
         one.extent == std::array<uint64_t, 4>{all.extent[0], all.extent[2], 1, 1} &&
         (one.extent[1] == 1 || one.stride[1] == all.stride[2]);
}

// The GET_ROWS after the descending ARGSORT at `index`, if it takes the first few of the sorted values.
const ggml_tensor* choice_after(const Graph& graph, size_t index) {
  const ggml_tensor* sort = graph.at(index, GGML_OP_ARGSORT);
  const ggml_tensor* gather = graph.at(index + 1, GGML_OP_GET_ROWS);
  if (sort == nullptr || gather == nullptr || sort->op_params[0] != GGML_SORT_ORDER_DESC ||
      sort->ne[0] > SortKernel::MOST_COLUMNS)
    return nullptr;
  const View order(sort);
  const View ids(gather->src[1]);
  const ggml_tensor* table = gather->src[0];
  const bool fits =
      table->op == GGML_OP_RESHAPE && table->src[0] == sort->src[0] && graph.is_private(table) &&
      View(table).extent == std::array<uint64_t, 4>{1, order.extent[0], order.extent[1], 1} &&
      gather->src[1]->view_src == sort && ids.address == order.address && ids.has_rows() &&
      ids.extent[0] <= order.extent[0] && (ids.extent[1] == 1 || ids.stride[1] == order.stride[1]);
  return fits ? gather : nullptr;
}

// Takes in a SCALE at `end`. Returns the index of the first node that is left, or 0 if it has added nothing.
size_t add_router(Lowering& lowering, size_t end, const View& logits, const ggml_tensor* sort,
                  Routing routing) {
  const ggml_tensor* scale = lowering.graph.at(end, GGML_OP_SCALE);
  if (scale != nullptr && float_parameter(scale, 1) == 0 &&
      lowering.graph.feeds(routing.result, scale->src[0])) {
    routing.result = scale;
    routing.scale = float_parameter(scale, 0);
    ++end;
  }
  const View order(sort);
  const Range weights = View(routing.result).range();
  if (weights.overlaps(order.range())) return 0;
  // ggml usually gives the results the memory of the logits, where one token's could spoil another's.
  const bool is_spoilt =
      logits.rows() > 1 && (logits.range().overlaps(order.range()) || logits.range().overlaps(weights));
  add_sort(lowering.builder, is_spoilt ? copy_of(lowering.builder, logits, ScratchUse::first_copy) : logits,
           sort, order, routing);
  return end;
}

bool is_plain_softmax(const ggml_tensor* node) {
  return node != nullptr && node->src[1] == nullptr && node->src[2] == nullptr &&
         float_parameter(node, 0) == 1;
}

}  // namespace

// SOFT_MAX, ARGSORT and GET_ROWS; then perhaps the normalising, and perhaps SCALE.
size_t fuse_router(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* softmax = graph.nodes()[index];
  const ggml_tensor* gather = choice_after(graph, index + 1);
  if (gather == nullptr || !is_plain_softmax(softmax) || !graph.is_private(softmax, 2) ||
      graph.nodes()[index + 1]->src[0] != softmax)
    return 0;
  Routing routing{gather, View(gather).extent[1]};
  const size_t count = fuse_normalising(graph, index + 3, routing) ? 6 : 3;
  const size_t end =
      add_router(lowering, index + count, View(softmax->src[0]), graph.nodes()[index + 1], routing);
  return end != 0 ? end - index : 0;
}

// ARGSORT, GET_ROWS and the SOFT_MAX of the chosen logits, as in gpt-oss. That equals the normalised softmax
// of all.
size_t fuse_router_of_logits(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* sort = graph.nodes()[index];
  const ggml_tensor* gather = choice_after(graph, index);
  const ggml_tensor* softmax = graph.at(index + 2, GGML_OP_SOFT_MAX);
  if (gather == nullptr || !is_plain_softmax(softmax) || !graph.feeds(gather, softmax->src[0]) ||
      softmax->ne[0] != gather->ne[1])
    return 0;
  const size_t end = add_router(
      lowering, index + 3, View(sort->src[0]), sort,
      {.result = softmax, .chosen = View(softmax).extent[0], .least_sum = 0, .sorts_logits = true});
  return end != 0 ? end - index : 0;
}

bool supports_add_id(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const auto has_f32_rows = [](const ggml_tensor* tensor) {
    return tensor->type == GGML_TYPE_F32 && View(tensor).has_rows();
  };
  return has_f32_rows(node) && has_f32_rows(node->src[0]) && has_f32_rows(node->src[1]) &&
         node->src[2]->type == GGML_TYPE_I32;
}

size_t lower_add_id(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View table(node->src[1]);
  const View ids(node->src[2]);
  const View target(node);
  const uint32_t width = source.has_quads() && table.has_quads() && target.has_quads() ? 4 : 1;
  const uint64_t runs = target.elements() / width;
  lowering.builder.add(lowering.builder.is_pinned() ? "add_indexed_portable" : "add_indexed",
                       AddIndexedKernel{.WIDTH = width},
                       {.extent = {target.extent[0] / width, target.extent[1], target.extent[2]},
                        .run_count = runs,
                        .source = source,
                        .target = target,
                        .ids = {ids.address, {ids.stride[0], ids.stride[1], 0}},
                        .table = table,
                        .table_rows = table.extent[1]},
                       lowering.builder.over_elements(runs, 48, 1),
                       {source.range(), table.range(), ids.range()}, {target.range()});
  return 1;
}

std::optional<ExpertMix> expert_mix_at(const Graph& graph, size_t index) {
  const ggml_tensor* weighted = graph.at(index, GGML_OP_MUL);
  if (weighted == nullptr || weighted->ne[1] < 2 || weighted->ne[1] > kMostMixedExperts) return std::nullopt;
  const View results(weighted->src[0]);
  const View weights(weighted->src[1]);
  const auto experts = static_cast<uint32_t>(results.extent[1]);
  if (results.type != GGML_TYPE_F32 || !results.is_contiguous() || !results.has_quads() ||
      results.extent[3] != 1 || weights.type != GGML_TYPE_F32 || !weights.is_contiguous() ||
      weights.extent != std::array<uint64_t, 4>{1, experts, results.extent[2], 1} ||
      !graph.is_private(weighted, static_cast<int32_t>(experts))) {
    return std::nullopt;
  }
  const ggml_tensor* sum = nullptr;
  for (uint32_t expert = 1; expert < experts; ++expert) {
    const ggml_tensor* next = graph.at(index + expert, GGML_OP_ADD);
    if (next == nullptr || !is_expert(graph, next->src[1], weighted, expert)) return std::nullopt;
    if (sum == nullptr ? !is_expert(graph, next->src[0], weighted, 0)
                       : next->src[0] != sum || !graph.is_private(sum))
      return std::nullopt;
    sum = next;
  }
  const ggml_tensor* last = graph.at(index + experts, GGML_OP_ADD);
  View residual = optional_view(graph.partner(sum, last));
  const bool has_residual = residual.extent == View(sum).extent && residual.has_quads();
  if (!has_residual) residual = {};
  const View result(has_residual ? last : sum);
  if (!result.is_contiguous() || !result.has_quads()) return std::nullopt;
  return ExpertMix{weighted->src[0], weights, residual, result, experts + (has_residual ? 1U : 0U)};
}

// For a mix that the experts' own fusion has not taken.
size_t fuse_expert_mix(Lowering& lowering, size_t index) {
  const std::optional<ExpertMix> mix = expert_mix_at(lowering.graph, index);
  if (!mix) return 0;
  const auto& [products, weights, residual, result, nodes] = *mix;
  const View results(products);
  const uint64_t experts = results.extent[1];
  const bool has_residual = residual.elements() != 0;

  // ggml may have given the result the memory of an operand that it took to be finished with.
  Builder& builder = lowering.builder;
  const bool is_clear = !result.range().overlaps(results.range()) &&
                        !result.range().overlaps(weights.range()) && is_in_place_or_apart(residual, result);
  const View target = is_clear ? result : builder.scratch(ScratchUse::first_copy, result.type, result.extent);
  const uint64_t quads = result.elements() / 4;
  builder.add(
      builder.is_pinned() ? "mix_experts_portable" : "mix_experts",
      MixExpertsKernel{.EXPERTS = experts, .HAS_RESIDUAL = has_residual},
      {.results = results.address,
       .weights = weights.address,
       .residual = residual.address,
       .target = target.address,
       .row_quads = result.extent[0] / 4,
       .quad_count = quads},
      builder.memory_bound(divide_up(quads, kThreads), results.bytes() + 2 * result.bytes(), 2 * experts + 8),
      {results.range(), weights.range(), residual.range()}, {target.range()});
  if (!is_clear) add_copy(builder, target, result);
  return nodes;
}

}  // namespace anygemm::plugin
