// SSM_CONV, the causal convolution before a recurrence, with the CONCAT before it and the bias and SILU after
// it.
#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "backend/ggml/kernels/interfaces/short_convolution.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr int64_t kMostTaps = 16;

// The input is `history` and then `recent`, along time.
struct Timeline {
  View history, recent;
};

// An SSM_CONV, with the nodes after it that its kernel computes too.
struct ShortConvolution {
  ShortConvolution(const Graph& graph, size_t index, bool stands_alone)
      : weights(graph.nodes()[index]->src[1]), target(graph.nodes()[index]) {
    if (stands_alone) return;
    const ggml_tensor* result = graph.nodes()[index];
    const ggml_tensor* sum = graph.at(index + nodes, GGML_OP_ADD);
    if (const View addend = optional_view(graph.partner(result, sum));
        addend.rows() == 1 && addend.extent[0] == weights.extent[1]) {
      biases = addend;
      result = sum;
      ++nodes;
    }
    const ggml_tensor* activation = graph.at(index + nodes, GGML_OP_UNARY);
    has_silu = activation != nullptr && ggml_get_unary_op(activation) == GGML_UNARY_OP_SILU &&
               activation->src[0] == result && graph.is_private(result);
    target = View(has_silu ? activation : result);
    nodes += has_silu ? 1 : 0;
  }

  // ggml may have given the result the memory of an operand that the unfused nodes would have finished with.
  [[nodiscard]] bool overwrites(const Timeline& input) const {
    return std::ranges::any_of(std::array{input.history, input.recent, weights, biases},
                               [&](const View& operand) { return operand.range().overlaps(target.range()); });
  }

  View weights, biases, target;
  bool has_silu = false;
  size_t nodes = 1;
};

void add_short_convolution(Builder& builder, const ShortConvolution& convolution, const Timeline& input) {
  const auto by_time = [](const View& view) {
    return glsl::Rows(view.address, {view.stride[0], view.stride[1], view.stride[2]});
  };
  const View& target = convolution.target;
  const uint64_t taps = convolution.weights.extent[0];
  constexpr uint64_t kRun = ShortConvolutionKernel::RUN;
  const uint64_t runs = target.extent[0] * divide_up(target.extent[1], kRun) * target.extent[2];
  builder.add(
      "short_convolution",
      ShortConvolutionKernel{
          .TAPS = taps, .HAS_BIAS = convolution.biases.elements() != 0, .HAS_SILU = convolution.has_silu},
      {.weights = convolution.weights.address,
       .biases = convolution.biases.address,
       .target = target.address,
       .history = by_time(input.history),
       .recent = by_time(input.recent),
       .history_length = input.history.extent[0],
       .channels = target.extent[0],
       .tokens = target.extent[1],
       .run_count = runs},
      builder.over_elements(runs, 8 * (kRun + taps), (kRun + 2) * (taps + 2)),
      {input.history.range(), input.recent.range(), convolution.weights.range(), convolution.biases.range()},
      {target.range()});
}

// The first step of time that a CPY takes from the CONCAT, if it takes a window of every channel to a state
// of its own.
std::optional<uint64_t> window_start(const Graph& graph, const ggml_tensor* copy, const ggml_tensor* concat,
                                     const Timeline& input) {
  const View window(copy->src[0]);
  const View whole(concat);
  const View state(copy);
  const uint64_t start = (window.address - whole.address) / sizeof(float);
  const View expected = whole.part(0, start, window.extent[0]);
  const bool fits =
      copy->src[0]->src[0] == concat && graph.is_private(copy->src[0]) &&
      start + window.extent[0] <= whole.extent[0] && window.extent == expected.extent &&
      window.range() == expected.range() && window.has_rows() && window.stride[1] == whole.stride[1] &&
      is_float(state.type) && state.has_rows() &&
      (state.is_contiguous() ||
       (state.extent[0] == window.extent[0] * window.extent[1] && state.rows() == state.extent[1])) &&
      !state.range().overlaps(input.history.range()) && !state.range().overlaps(input.recent.range());
  return fits ? std::optional(start) : std::nullopt;
}

void save_window(Builder& builder, const ggml_tensor* copy, uint64_t start, const Timeline& input) {
  const View state(copy);
  View target(state.type, View(copy->src[0]).extent, state.address);
  if (!state.is_contiguous()) target.stride[2] = state.stride[1];
  const uint64_t length = target.extent[0];
  const uint64_t kept = input.history.extent[0];
  const uint64_t old = std::min(kept - std::min(start, kept), length);
  add_copy(builder, input.history.part(0, start, old), target.part(0, 0, old));
  add_copy(builder, input.recent.part(0, start + old - kept, length - old),
           target.part(0, old, length - old));
}

}  // namespace

bool supports_short_convolution(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_all_f32(node) && ggml_is_contiguous(node) && ggml_is_contiguous(node->src[1]) &&
         node->src[1]->ne[0] <= kMostTaps;
}

size_t lower_short_convolution(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const Timeline input{View(node->src[0]), {}};
  ShortConvolution convolution(lowering.graph, index, lowering.builder.is_pinned());
  if (convolution.overwrites(input)) convolution = {lowering.graph, index, true};
  add_short_convolution(lowering.builder, convolution, input);
  return convolution.nodes;
}

// The CONCAT of a state and the transposed tokens, the CPYs that save windows of it as states, and the
// SSM_CONV. The CONCAT, whose copy of a transposed tensor would be slow, is never made.
size_t fuse_concat_and_convolution(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* concat = graph.nodes()[index];
  const Timeline input{View(concat->src[0]), View(concat->src[1])};
  if (concat->op_params[0] != 0 || concat->type != GGML_TYPE_F32) return 0;
  std::vector<uint64_t> starts;
  while (const ggml_tensor* copy = graph.at(index + 1 + starts.size(), GGML_OP_CPY)) {
    const std::optional<uint64_t> start = window_start(graph, copy, concat, input);
    if (!start) return 0;
    starts.push_back(*start);
  }
  const size_t place = index + 1 + starts.size();
  const ggml_tensor* node = graph.at(place, GGML_OP_SSM_CONV);
  if (node == nullptr || node->src[0] != concat ||
      !graph.is_private(concat, static_cast<int32_t>(starts.size()) + 1))
    return 0;
  const ShortConvolution convolution(graph, place, lowering.builder.is_pinned());
  if (convolution.overwrites(input)) return 0;
  for (size_t copy = 0; copy < starts.size(); ++copy)
    save_window(lowering.builder, graph.nodes()[index + 1 + copy], starts[copy], input);
  add_short_convolution(lowering.builder, convolution, input);
  return place + convolution.nodes - index;
}

}  // namespace anygemm::plugin
