// ARGSORT, and two fusions for a mixture of experts: the router before it, and the weighted sum after it.
#include <cmath>

#include "backend/ggml/kernels/interfaces/mix_experts.h"
#include "backend/ggml/kernels/interfaces/sort.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"

namespace anygemm::plugin {
namespace {

constexpr int64_t kMostMixedExperts = 32;

// The weights of the chosen experts, as the nodes up to `result` compute them.
struct Routing {
  const ggml_tensor* result = nullptr;
  uint64_t chosen = 0;
  float least_sum = -1;
  float scale = 1;
};

void add_sort(Builder& builder, const View& source, const ggml_tensor* sort, const Routing& routing) {
  const View order(sort);
  const View weights = optional_view(routing.result);
  const uint64_t columns = source.extent[0];
  const uint64_t iterations = divide_up(columns, kThreads) * (columns / 4 + 8) + 96;
  builder.add("sort", SortKernel{.TEAM = kThreads, .IS_ROUTER = routing.result != nullptr},
              {.extent = {columns, source.extent[1], source.extent[2]},
               .is_descending = sort->op_params[0] == GGML_SORT_ORDER_DESC,
               .order = order.address,
               .weights = weights.address,
               .source = source,
               .chosen = routing.chosen,
               .least_sum = routing.least_sum,
               .scale = routing.scale},
              builder.memory_bound(source.rows(), source.rows() * iterations * kThreads, iterations),
              {source.range()}, {order.range(), weights.range()});
}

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

}  // namespace

bool supports_sort(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return node->src[0]->type == GGML_TYPE_F32 && View(node->src[0]).has_rows() &&
         node->ne[0] <= SortKernel::MOST_COLUMNS && ggml_is_contiguous(node);
}

size_t lower_sort(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_sort(lowering.builder, View(node->src[0]), node, {});
  return 1;
}

// SOFT_MAX, ARGSORT and GET_ROWS; then perhaps the normalising, and perhaps SCALE.
size_t fuse_router(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* softmax = graph.nodes()[index];
  const ggml_tensor* sort = graph.at(index + 1, GGML_OP_ARGSORT);
  const ggml_tensor* gather = graph.at(index + 2, GGML_OP_GET_ROWS);
  if (sort == nullptr || gather == nullptr || softmax->src[1] != nullptr || softmax->src[2] != nullptr ||
      float_parameter(softmax, 0) != 1 || !graph.is_private(softmax, 2) || sort->src[0] != softmax ||
      sort->op_params[0] != GGML_SORT_ORDER_DESC) {
    return 0;
  }
  const View logits(softmax->src[0]);
  const View order(sort);
  const View ids(gather->src[1]);
  const ggml_tensor* table = gather->src[0];
  if (table->op != GGML_OP_RESHAPE || table->src[0] != softmax || !graph.is_private(table) ||
      View(table).extent != std::array<uint64_t, 4>{1, order.extent[0], order.extent[1], 1} ||
      gather->src[1]->view_src != sort || ids.address != order.address || !ids.has_rows() ||
      ids.extent[0] > order.extent[0] || (ids.extent[1] > 1 && ids.stride[1] != order.stride[1])) {
    return 0;
  }

  Routing routing{gather, ids.extent[0]};
  size_t count = 3;
  if (fuse_normalising(graph, index + count, routing)) count += 3;
  const ggml_tensor* scale = graph.at(index + count, GGML_OP_SCALE);
  if (scale != nullptr && float_parameter(scale, 1) == 0 && graph.feeds(routing.result, scale->src[0])) {
    routing.result = scale;
    routing.scale = float_parameter(scale, 0);
    ++count;
  }
  const Range weights = View(routing.result).range();
  if (weights.overlaps(order.range())) return 0;
  // ggml usually gives the results the memory of the logits, where one token's could spoil another's.
  View source = logits;
  if (logits.rows() > 1 && (logits.range().overlaps(order.range()) || logits.range().overlaps(weights))) {
    source = lowering.builder.scratch(ScratchUse::first_copy, logits.type, logits.extent);
    add_copy(lowering.builder, logits, source);
  }
  add_sort(lowering.builder, source, sort, routing);
  return count;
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
  builder.add("mix_experts", MixExpertsKernel{.EXPERTS = experts, .HAS_RESIDUAL = has_residual},
              {.results = results.address,
               .weights = weights.address,
               .residual = residual.address,
               .target = target.address,
               .row_quads = result.extent[0] / 4,
               .quad_count = quads},
              builder.memory_bound(divide_up(quads, kThreads), results.bytes() + 2 * result.bytes(), experts),
              {results.range(), weights.range(), residual.range()}, {target.range()});
  if (!is_clear) add_copy(builder, target, result);
  return nodes;
}

}  // namespace anygemm::plugin
