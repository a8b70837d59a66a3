// DeepSeek V4's hyper-connections, which keep several residual streams for each token.
#include "backend/ggml/kernels/interfaces/mix_streams.h"
#include "backend/ggml/kernels/interfaces/sinkhorn.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr int64_t kMostStreams = 256;
constexpr int32_t kMostSinkhornIterations = 1024;

glsl::Rows by_first_three_axes(const View& view) {
  return {view.address, {view.stride[0], view.stride[1], view.stride[2]}};
}

}  // namespace

bool supports_sinkhorn(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_all_f32(node) && ggml_is_contiguous(node) && node->ne[0] == 4 &&
         node->op_params[1] <= kMostSinkhornIterations && View(node->src[0]).has_rows() &&
         View(node->src[2]).has_rows();
}

size_t lower_sinkhorn(Lowering& lowering, size_t index) {
  // The logits and the scales of the merge and of the update come first.
  constexpr uint64_t kFirstLogit = 8;
  constexpr uint64_t kScale = 2;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View logits = View(node->src[0]).part(0, kFirstLogit, 16);
  const View scale = View(node->src[1]).part(0, kScale, 1);
  const View biases = View(node->src[2]).part(0, kFirstLogit, 16);
  const View target(node);
  const uint64_t iterations = node->op_params[1];
  lowering.builder.add(
      "sinkhorn", SinkhornKernel{},
      {.logits = logits.address,
       .biases = biases.address,
       .scale = scale.address,
       .target = target.address,
       .token_stride = logits.stride[1],
       .tokens = target.extent[2],
       .iterations = iterations,
       .epsilon = float_parameter(node, 0)},
      lowering.builder.over_elements(target.extent[2], 128 + 64 * iterations, 64 + 12 * iterations),
      {logits.range(), scale.range(), biases.range()}, {target.range()});
  return 1;
}

bool supports_streams(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const ggml_tensor* streams = node->src[node->src[2] != nullptr ? 1 : 0];
  return is_all_f32(node) && ggml_is_contiguous(node) && streams->ne[1] <= kMostStreams;
}

// One vector for each token: a weighted sum of its streams.
size_t lower_merge_of_streams(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View weights(node->src[1]);
  const View target(node);
  // Then each column has weights of its own.
  const bool is_gated = node->op_params[1] != 0;
  const size_t stream_axis = is_gated ? 1 : 0;
  const uint64_t streams = source.extent[1];
  lowering.builder.add(
      "mix_streams",
      MixStreamsKernel{.WEIGHTS = is_gated ? MixStreamsKernel::BY_SIGMOID : MixStreamsKernel::PLAIN},
      {.extent = {source.extent[0], 1, source.extent[2]},
       .count = target.elements(),
       .target = target.address,
       .source = by_first_three_axes(source),
       .weights = {weights.address, {0, weights.stride.at(stream_axis), weights.stride.at(stream_axis + 1)}},
       .weight_stride = is_gated ? weights.stride[0] : 0,
       .streams = streams,
       .scale = float_parameter(node, 0)},
      lowering.builder.over_elements(target.elements(), 16 + 8 * streams, streams),
      {source.range(), weights.range()}, {target.range()});
  return 1;
}

// The streams are mixed, and each gets its share of a layer's result.
size_t lower_update_of_streams(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View update = with_rows(builder, View(node->src[0]), ScratchUse::first_copy);
  const View source(node->src[1]);
  const View shares = with_rows(builder, View(node->src[2]), ScratchUse::second_copy);
  const View weights = optional_view(node->src[3]);
  const View target(node);
  const uint64_t streams = source.extent[1];
  builder.add("mix_streams",
              MixStreamsKernel{
                  .WEIGHTS = node->src[3] != nullptr ? MixStreamsKernel::PLAIN : MixStreamsKernel::NO_WEIGHTS,
                  .HAS_UPDATE = 1},
              {.extent = {target.extent[0], target.extent[1], target.extent[2]},
               .count = target.elements(),
               .target = target.address,
               .source = by_first_three_axes(source),
               .weights = by_first_three_axes(weights),
               .update = update.address,
               .shares = shares.address,
               .streams = streams,
               .update_stride = update.stride[1],
               .share_stride = shares.stride[1],
               .scale = 1},
              builder.over_elements(target.elements(), 16 + 8 * streams, streams),
              {update.range(), source.range(), shares.range(), weights.range()}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
