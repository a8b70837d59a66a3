// Convolutions, which become the library's implicit GEMMs. So do an IM2COL and the product that reads it,
// which is how ggml_conv_1d and ggml_conv_2d are built. Any other IM2COL runs unfold.comp.
#include <algorithm>
#include <array>

#include "backend/ggml/kernels/interfaces/unfold.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

// The limits of anygemm_convolution.h.
constexpr uint64_t kMostProducts = uint64_t{1} << 18U;
// What one command of unfold.comp writes, which counts bytes in 32 bits.
constexpr uint64_t kMostUnfoldedBytes = uint64_t{1} << 30U;

// Each of these nodes has the weights, or a tensor of their shape, and then the input as its sources. Its
// first parameters are the strides, the paddings and the dilations.
struct Geometry {
  explicit Geometry(const ggml_tensor* node) {
    constexpr int kHasTwoAxes = 6;
    constexpr int kVolumeChannels = 9;
    const View weights(node->src[0]);
    const View input(node->src[1]);
    const bool is_volume = node->op == GGML_OP_CONV_3D || node->op == GGML_OP_IM2COL_3D;
    const size_t listed = is_volume ? 3 : 2;
    rank = node->op == GGML_OP_IM2COL && node->op_params[kHasTwoAxes] != 1 ? 1 : listed;
    channels = is_volume ? node->op_params[kVolumeChannels] : input.extent.at(rank);
    batches = (is_volume ? input.extent[3] / std::max<uint64_t>(channels, 1) : input.extent.at(rank + 1));
    for (size_t axis = 0; axis < rank; ++axis) {
      const auto parameter = [&](size_t list) {
        return static_cast<uint32_t>(node->op_params[list * listed + axis]);
      };
      axes.at(axis) = {.size = static_cast<uint32_t>(input.extent.at(axis)),
                       .window = static_cast<uint32_t>(weights.extent.at(axis)),
                       .stride = parameter(0),
                       .dilation = parameter(2),
                       .padding_before = parameter(1),
                       .padding_after = parameter(1)};
      // ggml gives one result for a window that is less than a stride too long.
      anygemm_convolution_axis& own = axes.at(axis);
      if (anygemm_convolution_output_size(own) == 0 && own.window != 0)
        own.padding_after = (own.window - 1) * own.dilation + 1 - own.size - own.padding_before;
    }
  }

  [[nodiscard]] uint64_t taps() const { return uint64_t{axes[0].window} * axes[1].window * axes[2].window; }
  [[nodiscard]] uint64_t places(size_t axis) const { return anygemm_convolution_output_size(axes.at(axis)); }
  [[nodiscard]] uint64_t pixels() const { return places(0) * places(1) * places(2); }
  [[nodiscard]] bool is_valid() const {
    return channels != 0 && pixels() != 0 &&
           std::ranges::all_of(axes, [](const anygemm_convolution_axis& axis) {
             return std::min({axis.size, axis.window, axis.dilation}) != 0 &&
                    std::max({axis.window, axis.stride, axis.dilation, axis.padding_before,
                              axis.padding_after}) <= kMostHalf;
           });
  }

  static constexpr anygemm_convolution_axis kAbsent{1, 1, 1, 1, 0, 0};
  std::array<anygemm_convolution_axis, 3> axes{kAbsent, kAbsent, kAbsent};
  size_t rank;
  uint64_t channels, batches;
};

struct Convolution {
  Geometry geometry;
  View weights, input, output;
  uint64_t groups = 1;

  [[nodiscard]] uint64_t products() const { return geometry.taps() * geometry.channels / groups; }
  [[nodiscard]] uint64_t output_channels() const { return weights.elements() / products(); }
  [[nodiscard]] bool is_pointwise() const {
    return groups == 1 && input.is_contiguous() && output.is_contiguous() &&
           std::ranges::all_of(geometry.axes, [](const anygemm_convolution_axis& axis) {
             return axis.window == 1 && axis.stride == 1 && axis.padding_before + axis.padding_after == 0;
           });
  }

  // A driver that keeps loops rolled, and ends long ones, takes fewer products than the library allows.
  [[nodiscard]] bool fits(const anygemm_shader_facts& facts) const {
    if (!geometry.is_valid() || !is_float(weights.type) || !is_float(input.type) || !is_float(output.type))
      return false;
    const uint64_t padded = geometry.taps() * divide_up(geometry.channels / groups, 32) * 32;
    return products() <= kMostProducts &&
           (facts.keep_loops_rolled != 0 ? 33 : 3) * padded + 2048 < facts.max_loop_iterations &&
           output.elements() == geometry.pixels() * output_channels() * geometry.batches &&
           std::max({weights.bytes(), input.bytes() / geometry.batches, output.bytes() / geometry.batches}) <=
               INT32_MAX;
  }
};

bool has_channels_last(const View& view) {
  return !view.is_contiguous() && view.permuted({2, 0, 1, 3}).is_contiguous();
}

Convolution convolution_of(const ggml_tensor* node) {
  const Geometry geometry(node);
  return {geometry, View(node->src[0]), View(node->src[1]), View(node),
          node->op == GGML_OP_CONV_2D_DW ? geometry.channels : 1};
}

// A window of one pixel makes a plain GEMM of the operands as they lie.
void add_pointwise(Lowering& lowering, const Convolution& convolution, const anygemm_operands& operands) {
  const auto& [geometry, weights, input, output, groups] = convolution;
  const auto by_pixel = [&](const View& image, uint64_t channels) {
    return View(image.type, {convolution.geometry.pixels(), channels, convolution.geometry.batches, 1},
                image.address)
        .permuted({1, 0, 2, 3});
  };
  anygemm_problem problem = gemm_problem(
      View(weights.type, {geometry.channels, convolution.output_channels(), 1, 1}, weights.address),
      by_pixel(input, geometry.channels), by_pixel(output, convolution.output_channels()));
  if (operands.bias.bytes != 0) problem.bias = ANYGEMM_BIAS_PER_ROW;
  problem.narrowing = usual_narrowing(weights.type) & ANYGEMM_NARROW_TO_F16;
  problem.determinism = lowering.determinism;
  lowering.builder.add(lowering.builder.plan(problem), {operands});
}

// Takes in the ADD of a bias at `end`, if `result` feeds one. Returns the index of the first node that it
// leaves.
size_t add_convolution(Lowering& lowering, size_t end, const ggml_tensor* result, Convolution convolution) {
  Builder& builder = lowering.builder;
  auto& [geometry, weights, input, output, groups] = convolution;
  anygemm_convolution request =
      anygemm_convolution_init(ANYGEMM_F32, static_cast<uint32_t>(geometry.channels),
                               static_cast<uint32_t>(convolution.output_channels()));
  anygemm_operands operands = anygemm_operands_init();
  const ggml_tensor* sum = lowering.graph.at(end, GGML_OP_ADD);
  const View bias = optional_view(lowering.graph.partner(result, sum));
  if (geometry.rank < 3 && output.is_contiguous() && bias.elements() == request.output_channels &&
      bias.extent.at(geometry.rank) == request.output_channels &&
      View(result).extent.at(geometry.rank) == request.output_channels &&
      View(result).elements() / View(result).extent.at(geometry.rank + 1) ==
          geometry.pixels() * request.output_channels &&
      !bias.range().overlaps(View(sum).range())) {
    request.has_bias = 1;
    operands.bias = bias.range().span();
    output = View(sum);
    ++end;
  }
  // ggml may have given the output the memory of an operand that the unfused nodes would have finished with.
  const bool is_last = geometry.rank == 2 && has_channels_last(input);
  if (!weights.is_contiguous() || weights.range().overlaps(output.range()))
    weights = copy_of(builder, weights, ScratchUse::first_copy);
  if (!(is_last || input.is_contiguous()) || input.range().overlaps(output.range()))
    input = copy_of(builder, input, ScratchUse::second_copy);

  operands.a = weights.range().span();
  operands.b = input.range().span();
  operands.d = output.range().span();
  if (convolution.is_pointwise()) {
    add_pointwise(lowering, convolution, operands);
    return end;
  }
  request.weight_type = type_constant(weights);
  request.input_type = type_constant(input);
  request.output_type = type_constant(output);
  request.input_layout = input.is_contiguous() ? ANYGEMM_CHANNELS_FIRST : ANYGEMM_CHANNELS_LAST;
  request.output_layout = output.is_contiguous() ? ANYGEMM_CHANNELS_FIRST : ANYGEMM_CHANNELS_LAST;
  request.batches = static_cast<uint32_t>(geometry.batches);
  request.groups = static_cast<uint32_t>(groups);
  std::ranges::copy(geometry.axes, std::begin(request.axes));
  request.narrowing = usual_narrowing(weights.type);
  builder.add(builder.plan(request), {operands});
  return end;
}

// The CONT at `index`, if it turns a product by channel, batch and pixel into one by batch, channel and
// pixel.
const ggml_tensor* batches_put_first(const Graph& graph, size_t index, const ggml_tensor* product,
                                     const Convolution& convolution) {
  const ggml_tensor* copy = graph.at(index, GGML_OP_CONT);
  if (copy == nullptr || copy->src[0]->op != GGML_OP_PERMUTE || !graph.is_private(copy->src[0]) ||
      !graph.feeds(product, copy->src[0]->src[0]))
    return nullptr;
  const size_t channel_axis = std::min<size_t>(convolution.geometry.rank, 2);
  const View split = View(copy->src[0])
                         .permuted(channel_axis == 1 ? std::array<size_t, 4>{0, 2, 1, 3}
                                                     : std::array<size_t, 4>{0, 1, 3, 2});
  const bool fits = split.is_contiguous() && split.extent.at(channel_axis) == convolution.geometry.batches &&
                    split.extent.at(channel_axis + 1) == convolution.output_channels() &&
                    (channel_axis == 2 || split.extent[3] == 1);
  return fits ? copy : nullptr;
}

}  // namespace

bool supports_convolution(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  return (ggml_is_contiguous(node) || (node->op == GGML_OP_CONV_2D_DW && has_channels_last(View(node)))) &&
         convolution_of(node).fits(facts);
}

size_t lower_convolution(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  return add_convolution(lowering, index + 1, node, convolution_of(node)) - index;
}

bool supports_unfold(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const Geometry geometry(node);
  const View target(node);
  return node->src[1]->type == GGML_TYPE_F32 && View(node->src[1]).bytes() <= INT32_MAX &&
         is_float(target.type) && target.is_contiguous() && target.address % 4 == 0 && geometry.is_valid() &&
         target.rows() == geometry.pixels() * geometry.batches && target.rows() <= INT32_MAX &&
         2 * target.stride[1] <= kMostUnfoldedBytes;
}

size_t lower_unfold(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const Geometry geometry(node);
  const View source = with_rows(builder, View(node->src[1]), ScratchUse::first_copy);
  const View rows(node->type, {View(node).extent[0], View(node).rows(), 1, 1}, View(node).address);
  const uint64_t channel_stride = source.stride.at(geometry.rank);
  const auto& [x, y, z] = geometry.axes;
  // An even count keeps each command's start at a whole word.
  const uint64_t most = kMostUnfoldedBytes / rows.stride[1] / 2 * 2;
  for (uint64_t first = 0; first < rows.extent[1]; first += most) {
    const View target = rows.part(1, first, std::min(most, rows.extent[1] - first));
    builder.add(
        "unfold", UnfoldKernel{.TYPE = type_constant(target)},
        {.window = {x.window, y.window, z.window},
         .channels = geometry.channels,
         .source_extent = {x.size, y.size, z.size},
         .count = target.elements(),
         .places = {geometry.places(0), geometry.places(1), geometry.places(2)},
         .first_place = first,
         .steps = {halves(x.stride, x.dilation), halves(y.stride, y.dilation), halves(z.stride, z.dilation)},
         .batch_stride =
             geometry.rank == 3 ? geometry.channels * channel_stride : source.stride.at(geometry.rank + 1),
         .padding = {x.padding_before, y.padding_before, z.padding_before},
         .channel_stride = channel_stride,
         .source = source.address,
         .target = target.address,
         .y_stride = source.stride[1],
         .z_stride = source.stride[2]},
        builder.over_elements(divide_up(target.bytes(), 4), 96, 1), {source.range()}, {target.range()});
  }
  return 1;
}

// IM2COL, its MUL_MAT with the weights, and the CONT that puts the batches first, which one batch does not
// need.
size_t fuse_unfold_and_product(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* unfolded = graph.nodes()[index];
  const ggml_tensor* product = graph.at(index + 1, GGML_OP_MUL_MAT);
  if (lowering.builder.is_pinned() || product == nullptr || !graph.feeds(unfolded, product->src[0]) ||
      product->src[0]->ne[0] != unfolded->ne[0] || !ggml_is_matrix(product->src[0]) ||
      !ggml_is_matrix(product->src[1])) {
    return 0;
  }
  Convolution convolution{Geometry(unfolded), View(product->src[1]), View(unfolded->src[1]), View(product)};
  if (!convolution.fits(lowering.builder.facts())) return 0;
  const ggml_tensor* copy = batches_put_first(graph, index + 2, product, convolution);
  if (copy == nullptr)
    return convolution.geometry.batches == 1
               ? add_convolution(lowering, index + 2, product, convolution) - index
               : 0;
  convolution.output = View(copy);
  return add_convolution(lowering, index + 3, copy, convolution) - index;
}

}  // namespace anygemm::plugin
