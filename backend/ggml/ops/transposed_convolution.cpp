// Transposed convolutions: a GEMM gives each input pixel's window of the output, and fold.comp adds up the
// windows.
#include <algorithm>
#include <array>

#include "backend/ggml/kernels/interfaces/fold.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

struct Fold {
  View windows;  // A row for each place.
  View target;   // By x, y, channel and batch.
  std::array<uint64_t, 2> places, window;
  uint64_t stride, padding;

  [[nodiscard]] uint64_t overlapping() const {
    return divide_up(window[0], stride) * divide_up(window[1], stride);
  }
  [[nodiscard]] bool fits(const anygemm_shader_facts& facts) const {
    return stride != 0 && windows.elements() != 0 && windows.bytes() <= INT32_MAX &&
           2 * overlapping() + 2 < std::min<uint64_t>(facts.max_loop_iterations, 1U << 18U);
  }
};

void add_fold(Builder& builder, const Fold& fold) {
  const auto& [windows, target, places, window, stride, padding] = fold;
  builder.add("fold", FoldKernel{.TYPE = type_constant(target)},
              {.extent = {target.extent[0], target.extent[1], target.extent[2]},
               .count = target.elements(),
               .source = windows.address,
               .target = target.address,
               .places = {places[0], places[1]},
               .window = {window[0], window[1]},
               .stride = stride,
               .padding = padding},
              builder.over_elements(target.elements(), 32 + 32 * fold.overlapping(), 2 * fold.overlapping()),
              {windows.range()}, {target.range()});
}

// A tensor of one spatial axis, as one of two.
View with_one_row(const View& view) {
  return {view.type, {view.extent[0], 1, view.extent[1], view.extent[2]}, view.address};
}

Fold fold_of_columns(const ggml_tensor* node) {
  const View windows(node->src[0]);
  return {windows,
          with_one_row(View(node)),
          {windows.extent[1], 1},
          {windows.extent[0] / node->ne[1], 1},
          static_cast<uint64_t>(node->op_params[0]),
          static_cast<uint64_t>(node->op_params[2])};
}

// Its windows have no address yet.
Fold fold_of_convolution(const ggml_tensor* node) {
  const auto view = [&](const ggml_tensor* tensor) {
    return node->op == GGML_OP_CONV_TRANSPOSE_1D ? with_one_row(View(tensor)) : View(tensor);
  };
  const auto [window_x, window_y, channels, inputs] = view(node->src[0]).extent;
  const View input = view(node->src[1]);
  return {View(GGML_TYPE_F32,
               {window_x * window_y * channels, input.extent[0] * input.extent[1], input.extent[3], 1}, 0),
          view(node),
          {input.extent[0], input.extent[1]},
          {window_x, window_y},
          static_cast<uint64_t>(node->op_params[0]),
          0};
}

}  // namespace

bool supports_fold(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  return is_float(node->type) && node->type == node->src[0]->type && ggml_is_contiguous(node) &&
         ggml_is_contiguous(node->src[0]) && fold_of_columns(node).fits(facts);
}

size_t lower_fold(Lowering& lowering, size_t index) {
  add_fold(lowering.builder, fold_of_columns(lowering.graph.nodes()[index]));
  return 1;
}

bool supports_transposed_convolution(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  // ggml allows no other padding and dilation so far.
  const bool is_plain =
      node->op != GGML_OP_CONV_TRANSPOSE_1D || (node->op_params[1] == 0 && node->op_params[2] == 1);
  return is_plain && node->type == GGML_TYPE_F32 && ggml_is_contiguous(node) &&
         is_float(node->src[0]->type) && is_float(node->src[1]->type) && !ggml_is_empty(node->src[0]) &&
         fold_of_convolution(node).fits(facts);
}

size_t lower_transposed_convolution(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View weights = contiguous(builder, View(node->src[0]), ScratchUse::first_copy);
  const View input = contiguous(builder, View(node->src[1]), ScratchUse::second_copy);
  Fold fold = fold_of_convolution(node);
  const auto [row, pixels, batches, one] = fold.windows.extent;
  const uint64_t channels = weights.elements() / row;
  fold.windows = builder.scratch(ScratchUse::intermediate, GGML_TYPE_F32, fold.windows.extent);
  add_product(lowering, View(weights.type, {row, channels, 1, 1}, weights.address).permuted({1, 0, 2, 3}),
              View(input.type, {pixels, channels, batches, 1}, input.address).permuted({1, 0, 2, 3}),
              fold.windows);
  add_fold(builder, fold);
  return 1;
}

}  // namespace anygemm::plugin
