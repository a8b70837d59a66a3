// Pooling and resizing.
#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "backend/ggml/kernels/interfaces/pool.h"
#include "backend/ggml/kernels/interfaces/resample.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

// An invocation cannot stop within a window, so this bounds its time.
constexpr uint64_t kMostWindow = uint64_t{1} << 18U;

bool fits_window(uint64_t elements, const anygemm_shader_facts& facts) {
  return elements <= kMostWindow && 2 * elements + 2 < facts.max_loop_iterations;
}

// Along x and y. POOL_1D has one parameter where POOL_2D has two.
struct Pooling {
  explicit Pooling(const ggml_tensor* node) {
    const size_t axes = node->op == GGML_OP_POOL_2D ? 2 : 1;
    for (size_t axis = 0; axis < axes; ++axis) {
      window.at(axis) = node->op_params[1 + axis];
      stride.at(axis) = node->op_params[1 + axes + axis];
      padding.at(axis) = node->op_params[1 + 2 * axes + axis];
    }
  }

  std::array<uint64_t, 2> window{1, 1}, stride{1, 1}, padding{};
};

std::optional<uint32_t> filter_of(const ggml_tensor* node) {
  switch (node->op_params[0] & ~GGML_SCALE_FLAG_ALIGN_CORNERS) {
    case GGML_SCALE_MODE_NEAREST:
      return ResampleKernel::NEAREST;
    case GGML_SCALE_MODE_BILINEAR:
      return ResampleKernel::BILINEAR;
    case GGML_SCALE_MODE_BICUBIC:
      return ResampleKernel::BICUBIC;
    case int{GGML_SCALE_MODE_BILINEAR} | GGML_SCALE_FLAG_ANTIALIAS:
      return ResampleKernel::ANTIALIASED;
    default:
      return std::nullopt;
  }
}

// A bound on the pixels that one result reads. With aligned corners, an axis shrinks by up to twice its
// ratio.
uint64_t filter_taps(const ggml_tensor* node) {
  if (filter_of(node) != ResampleKernel::ANTIALIASED) return 16;
  const auto reach = [&](int axis) {
    return std::min<uint64_t>(4 * divide_up(node->src[0]->ne[axis], node->ne[axis]) + 2,
                              node->src[0]->ne[axis]);
  };
  return reach(0) * reach(1);
}

}  // namespace

bool supports_pool(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  const Pooling pooling(node);
  return node->type == GGML_TYPE_F32 && ggml_is_contiguous(node) && is_float(node->src[0]->type) &&
         View(node->src[0]).has_rows() && fits_window(pooling.window[0] * pooling.window[1], facts);
}

size_t lower_pool(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View target(node);
  const auto [window, stride, padding] = Pooling(node);
  uint32_t kind = node->op == GGML_OP_POOL_2D ? PoolKernel::MEAN_OF_WINDOW : PoolKernel::MEAN_OF_INPUTS;
  if (node->op_params[0] == GGML_OP_POOL_MAX) kind = PoolKernel::MAXIMUM;
  const uint64_t taps = window[0] * window[1];
  lowering.builder.add("pool", PoolKernel{.KIND = kind, .TYPE = type_constant(source)},
                       {.extent = {target.extent[0], target.extent[1], target.extent[2]},
                        .count = target.elements(),
                        .target = target.address,
                        .source_extent = {source.extent[0], source.extent[1]},
                        .window = {window[0], window[1]},
                        .stride = {stride[0], stride[1]},
                        .padding = {padding[0], padding[1]},
                        .source = source},
                       lowering.builder.over_elements(target.elements(), 32 + 8 * taps, 2 * taps),
                       {source.range()}, {target.range()});
  return 1;
}

bool supports_resample(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  return is_all_f32(node) && ggml_is_contiguous(node) && !ggml_is_empty(node->src[0]) && filter_of(node) &&
         fits_window(filter_taps(node), facts);
}

size_t lower_resample(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View target(node);
  const bool aligns_corners = (node->op_params[0] & GGML_SCALE_FLAG_ALIGN_CORNERS) != 0;
  const auto scale = [&](size_t axis) {
    const uint64_t from = source.extent.at(axis);
    const uint64_t to = target.extent.at(axis);
    const uint64_t end = aligns_corners && axis < 2 && std::min(from, to) > 1 ? 1 : 0;
    return std::bit_cast<uint32_t>(static_cast<float>(to - end) / static_cast<float>(from - end));
  };
  const uint64_t taps = filter_taps(node);
  lowering.builder.add(
      "resample", ResampleKernel{.FILTER = filter_of(node).value_or(0)},
      {.source_extent = {source.extent[0], source.extent[1], source.extent[2], source.extent[3]},
       .scales = {scale(0), scale(1), scale(2), scale(3)},
       .extent = {target.extent[0], target.extent[1], target.extent[2]},
       .count = target.elements(),
       .target = target.address,
       .source = source,
       .source_stride = source.stride[0],
       .centre = aligns_corners ? 0 : 0.5F},
      lowering.builder.over_elements(target.elements(), 8 * taps, 2 * taps), {source.range()},
      {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
