// Norms, and the reductions of rows and of whole tensors.
#include "backend/ggml/kernels/interfaces/long_rows.h"
#include "backend/ggml/kernels/interfaces/norm.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"
#include "backend/ggml/ops/teams.h"

namespace anygemm::plugin {
namespace {

// A norm, with the nodes after it that its kernel computes too.
struct NormRun {
  const ggml_tensor* result;
  size_t nodes = 1;
  View weights, operand;
  uint32_t epilogue = NormKernel::NO_OPERAND;
  float factor = 1;
};

// The ADD of a residual, or a SILU and the MUL by that.
NormRun with_epilogue(const Graph& graph, size_t index, NormRun run) {
  const ggml_tensor* sum = graph.at(index, GGML_OP_ADD);
  if (const ggml_tensor* residual = graph.partner(run.result, sum);
      residual != nullptr && ggml_are_same_shape(residual, sum))
    return {sum, run.nodes + 1, run.weights, View(residual), NormKernel::ADD_OPERAND};
  const ggml_tensor* gate = graph.at(index, GGML_OP_UNARY);
  const ggml_tensor* product = graph.at(index + 1, GGML_OP_MUL);
  if (gate == nullptr || ggml_get_unary_op(gate) != GGML_UNARY_OP_SILU ||
      graph.partner(run.result, product) != gate || !graph.is_private(gate) ||
      !ggml_are_same_shape(gate, product) || !View(gate->src[0]).has_rows()) {
    return run;
  }
  return {product, run.nodes + 2, run.weights, View(gate->src[0]), NormKernel::GATE_BY_SILU};
}

// The longest run that ggml's choice of addresses allows.
NormRun longest_run(const Graph& graph, size_t index, const View& source) {
  const ggml_tensor* node = graph.nodes()[index];
  const NormRun alone{node};
  if (operation_of(node)->variant >= NormKernel::SUM || node->type != GGML_TYPE_F32) return alone;
  const Norm norm = norm_at(graph, index);
  NormRun weighted{norm.result, norm.result != node ? 2U : 1U, norm.weights};
  const ggml_tensor* scale = graph.at(index + 1, GGML_OP_SCALE);
  if (scale != nullptr && scale->src[0] == node && graph.is_private(node) && float_parameter(scale, 0) != 0 &&
      float_parameter(scale, 1) == 0)
    weighted = {.result = scale, .nodes = 2, .factor = float_parameter(scale, 0)};
  for (const NormRun& run :
       {weighted.factor == 1 ? with_epilogue(graph, index + weighted.nodes, weighted) : weighted, weighted}) {
    const View target(run.result);
    if (is_in_place_or_apart(source, target) && is_in_place_or_apart(run.operand, target) &&
        !run.weights.range().overlaps(target.range()))
      return run;
  }
  return alone;
}

}  // namespace

Norm norm_at(const Graph& graph, size_t index) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* multiply = graph.at(index + 1, GGML_OP_MUL);
  const View weights = optional_view(graph.partner(node, multiply));
  const bool is_row = weights.rows() == 1 && weights.extent[0] == View(node).extent[0];
  return is_row ? Norm{node, multiply, weights} : Norm{node, node, {}};
}

bool supports_norm(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const ggml_tensor* source = node->src[0];
  return is_float(source->type) && !ggml_is_empty(source) && source->ne[0] <= kLongestRow &&
         ggml_nelements(source) <= INT32_MAX / 2 && (is_float(node->type) || node->op == GGML_OP_ARGMAX) &&
         View(node).has_rows();
}

size_t lower_norm(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  View source(node->src[0]);
  if (source.type != GGML_TYPE_F32 || !source.has_rows()) {
    source = builder.scratch(ScratchUse::first_copy, GGML_TYPE_F32, source.extent);
    add_copy(builder, View(node->src[0]), source);
  }
  const NormRun run = longest_run(lowering.graph, index, source);
  const uint32_t kind = operation_of(node)->variant;
  // The kernel has only f32.
  const bool is_narrow = ggml_type_size(node->type) != sizeof(float);
  View target = is_narrow ? builder.scratch(ScratchUse::second_copy, GGML_TYPE_F32, View(node).extent)
                          : View(run.result);
  if (kind == NormKernel::LAST_MAXIMUM)
    target = View(target.type, {1, target.extent[0], 1, 1}, target.address);
  const auto takes_quads = [](const View& view) { return view.elements() == 0 || view.has_quads(); };
  const bool has_quads = source.has_quads() && (kind >= NormKernel::SUM || target.has_quads()) &&
                         takes_quads(run.weights) && takes_quads(run.operand) &&
                         kind != NormKernel::LAST_MAXIMUM;
  const uint32_t width = has_quads ? 4 : 1;

  const Teams teams(builder.facts(), source, source.extent[0] / width);
  builder.add(builder.is_pinned() && kind != NormKernel::LAST_MAXIMUM ? "norm_portable" : "norm",
              NormKernel{.THREADS = teams.threads,
                         .TEAM = teams.size,
                         .WIDTH = width,
                         .KIND = kind,
                         .IS_WEIGHTED = run.weights.elements() != 0,
                         .EPILOGUE = run.epilogue},
              {.extent = {source.extent[0] / width, source.extent[1], source.extent[2]},
               .row_count = source.rows(),
               .weights = run.weights.address,
               .source = source,
               .target = target,
               .operand = run.operand,
               .epsilon = float_parameter(node, 0),
               .factor = run.factor},
              builder.memory_bound(teams.items, source.elements() * 48 / width,
                                   teams.iterations * (builder.is_pinned() ? 8 : 1)),
              {source.range(), run.weights.range(), run.operand.range()}, {target.range()});
  if (is_narrow) add_copy(builder, target, View(node));
  return run.nodes;
}

bool supports_long_rows(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_all_f32(node) && ggml_is_contiguous(node) && !ggml_is_empty(node->src[0]) &&
         View(node->src[0]).has_rows() && (node->op == GGML_OP_SUM || node->op_params[0] > 0);
}

// GROUP_NORM, whose rows are groups of channels, and SUM, which has one row.
size_t lower_long_rows(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source = contiguous(builder, View(node->src[0]), ScratchUse::first_copy);
  const View target(node);
  const bool is_sum = node->op == GGML_OP_SUM;
  const uint64_t batch_length = source.elements() / (is_sum ? 1 : source.extent[3]);
  const uint64_t row_length =
      is_sum ? batch_length
             : source.extent[0] * source.extent[1] * divide_up(source.extent[2], node->op_params[0]);
  const uint64_t row_pieces = divide_up(row_length, LongRowsKernel::PIECE);
  const uint64_t batch_rows = divide_up(batch_length, row_length);
  const uint64_t pieces = source.elements() / batch_length * batch_rows * row_pieces;
  const Range moments = builder.scratch(ScratchUse::intermediate, 2 * sizeof(float) * pieces);
  const LongRowsKernel::Arguments arguments{.source = source.address,
                                            .target = target.address,
                                            .moments = moments.begin,
                                            .batch_length = batch_length,
                                            .row_length = row_length,
                                            .batch_rows = batch_rows,
                                            .epsilon = float_parameter(node, 1)};
  const uint64_t iterations = (3 * uint64_t{LongRowsKernel::PIECE} + 2 * row_pieces) / kThreads + 128;
  builder.add("long_rows", LongRowsKernel{.TEAM = kThreads, .STAGE = LongRowsKernel::MEASURE}, arguments,
              builder.memory_bound(pieces, 2 * source.bytes(), iterations), {source.range()}, {moments});
  builder.add("long_rows", LongRowsKernel{.TEAM = kThreads, .STAGE = operation_of(node)->variant}, arguments,
              builder.memory_bound(is_sum ? 1 : pieces, 2 * target.bytes(), iterations),
              {source.range(), moments}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
