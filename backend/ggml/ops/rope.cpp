// Rotary position embedding, alone or between a norm and the write to a cache.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <utility>

#include "backend/ggml/kernels/interfaces/rope.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"
#include "backend/ggml/ops/teams.h"

namespace anygemm::plugin {
namespace {

// ROPE's parameters. With the first, ggml 1 lets YaRN's ramp start and end between frequencies.
constexpr int kRopeExactRamp = 3;
constexpr int kRopeSpan = 1, kRopeMode = 2, kRopeContext = 4, kRopeBase = 5, kRopeScale = 6;
constexpr int kRopeExtrapolation = 7, kRopeMagnitude = 8, kRopeFast = 9, kRopeSlow = 10;
constexpr int kRopeSections = 11, kRopeOffset = 15;

// The SET_ROWS that follows, if it puts each token of the ROPE at `index` in a row of a cache.
const ggml_tensor* cache_write_after(const Graph& graph, size_t index) {
  const ggml_tensor* rope = graph.nodes()[index];
  const ggml_tensor* write = graph.at(index + 1, GGML_OP_SET_ROWS);
  if (write == nullptr || !graph.feeds(rope, write->src[0])) return nullptr;
  const View cache(write);
  const bool fits = rope->type == GGML_TYPE_F32 && is_float(cache.type) && cache.has_rows(4) &&
                    cache.rows() == cache.extent[1] && rope->ne[3] == 1 &&
                    write->src[0]->ne[0] == rope->ne[0] * rope->ne[1] && ggml_is_contiguous(write->src[1]) &&
                    !cache.range().overlaps(View(rope->src[0]).range());
  return fits ? write : nullptr;
}

// YaRN's first frequency, and how many it takes.
std::pair<float, float> ramp_of(const ggml_tensor* rope) {
  if (float_parameter(rope, kRopeExtrapolation) == 0) return {0, 1};
  const double span = rope->op_params[kRopeSpan];
  // The frequency that makes so many turns over the context that the model was trained on.
  const auto frequency_of = [&](int turns) {
    const double period =
        rope->op_params[kRopeContext] / (2 * std::numbers::pi * float_parameter(rope, turns));
    return span / 2 * std::log(period) / std::log(double{float_parameter(rope, kRopeBase)});
  };
  const bool is_exact = rope->op_params[kRopeExactRamp] != 0;
  const double first = std::fmax(is_exact ? frequency_of(kRopeFast) : std::floor(frequency_of(kRopeFast)), 0);
  const double last =
      std::fmin(is_exact ? frequency_of(kRopeSlow) : std::ceil(frequency_of(kRopeSlow)), span - 1);
  return {static_cast<float>(std::fmin(first, kMostHalf)),
          static_cast<float>(std::fmax(last - first, 0.001))};
}

std::optional<uint32_t> positions_of(const ggml_tensor* rope) {
  switch (rope->op_params[kRopeMode]) {
    case 0:
    case GGML_ROPE_TYPE_NEOX:
      return RopeKernel::ONE_POSITION;
    case GGML_ROPE_TYPE_MROPE:
      return RopeKernel::SECTIONS;
    case GGML_ROPE_TYPE_VISION:
      return RopeKernel::SECTIONS_ANEW;
    case GGML_ROPE_TYPE_IMROPE:
      return RopeKernel::INTERLEAVED;
    default:
      return std::nullopt;
  }
}

// The elements that turn. The vision mode counts them in pairs.
int64_t turning_elements(const ggml_tensor* rope) {
  return int64_t{rope->op_params[kRopeSpan]} * (rope->op_params[kRopeMode] == GGML_ROPE_TYPE_VISION ? 2 : 1);
}

// The SCALE that follows a ROPE which turns whole heads. The kernel takes it into its magnitude.
const ggml_tensor* scale_after(const Graph& graph, size_t index) {
  const ggml_tensor* rope = graph.nodes()[index];
  const ggml_tensor* scale = graph.at(index + 1, GGML_OP_SCALE);
  const bool fits = scale != nullptr && scale->src[0] == rope && graph.is_private(rope) &&
                    turning_elements(rope) == rope->ne[0] && float_parameter(scale, 0) != 0 &&
                    float_parameter(scale, 1) == 0 && rope->type == GGML_TYPE_F32 &&
                    View(scale).range() == View(rope).range();
  return fits ? scale : nullptr;
}

// The ROPE at `index`, with the norm before it if one is given. Returns the nodes from `index` on that it
// computes, or 0 if ggml's choice of addresses forbids the fusion.
size_t add_rope(Lowering& lowering, size_t index, const Norm* norm) {
  const ggml_tensor* rope = lowering.graph.nodes()[index];
  const ggml_tensor* write = cache_write_after(lowering.graph, index);
  const View source(norm != nullptr ? norm->node->src[0] : rope->src[0]);
  const View weights = norm != nullptr ? norm->weights : View();
  const View positions(rope->src[1]);
  const View factors = optional_view(rope->src[2]);
  const View indices = optional_view(write != nullptr ? write->src[1] : nullptr);
  View target(write != nullptr ? write : rope);
  const Range written = target.range();
  if (norm != nullptr && (written.overlaps(weights.range()) || !is_in_place_or_apart(source, target)))
    return 0;
  if (write != nullptr)
    target.stride = {0, source.extent[0] * ggml_type_size(target.type), target.stride[1], target.extent[1]};

  const auto span = static_cast<uint64_t>(rope->op_params[kRopeSpan]);
  const double log2_theta_scale =
      -2 * std::log2(double{float_parameter(rope, kRopeBase)}) / std::fmax(span, 1);
  const float frequency_scale = float_parameter(rope, kRopeScale);
  const float extrapolation = float_parameter(rope, kRopeExtrapolation);
  float magnitude = float_parameter(rope, kRopeMagnitude);
  if (extrapolation != 0)
    magnitude = static_cast<float>(magnitude * (1 - std::log(double{frequency_scale}) / 10));
  const ggml_tensor* scale = lowering.builder.is_pinned() ? nullptr : scale_after(lowering.graph, index);
  if (scale != nullptr) magnitude *= float_parameter(scale, 0);
  const auto [ramp_start, ramp_length] = ramp_of(rope);
  const uint32_t sharing = positions_of(rope).value_or(RopeKernel::ONE_POSITION);
  const auto sections = [&](int first) {
    return sharing == RopeKernel::ONE_POSITION ? 0
                                               : halves(rope->op_params[first], rope->op_params[first + 1]);
  };

  Builder& builder = lowering.builder;
  const Teams teams(builder.facts(), source, source.extent[0] / 2);
  const RopeKernel kernel{.THREADS = teams.threads,
                          .TEAM = teams.size,
                          .IS_NEOX = rope->op_params[kRopeMode] != 0,
                          .SOURCE_TYPE = type_constant(source),
                          .TARGET_TYPE = type_constant(target),
                          .IS_NORMALISED = norm != nullptr,
                          .HAS_FACTORS = rope->src[2] != nullptr,
                          .INDEX_WORDS = write != nullptr ? ggml_type_size(indices.type) / 4 : 0,
                          .POSITIONS = sharing,
                          .FIRST_SECTIONS = sections(kRopeSections),
                          .LAST_SECTIONS = sections(kRopeSections + 2),
                          .RAMP_START = std::bit_cast<uint32_t>(ramp_start),
                          .IS_BACKWARD = rope->op == GGML_OP_ROPE_BACK,
                          .IS_YARN = extrapolation != 0};
  builder.add(builder.is_pinned() ? "rope_portable" : "rope", kernel,
              {.positions = positions.address,
               .factors = factors.address,
               .indices = indices.address,
               .weights = weights.address,
               .source = source,
               .target = target,
               .couples_and_heads = halves(source.extent[0] / 2, source.extent[1]),
               .tokens = source.extent[2],
               .row_count = source.rows(),
               .span = halves(rope->op_params[kRopeOffset] / 2, turning_elements(rope) / 2),
               .ramp_length = ramp_length,
               .epsilon = norm != nullptr ? float_parameter(norm->node, 0) : 0,
               .log2_theta_scale = static_cast<float>(log2_theta_scale),
               .frequency_scale = frequency_scale,
               .extrapolation = extrapolation,
               .magnitude = magnitude},
              builder.memory_bound(teams.items, source.elements() * 16, 32 * teams.iterations),
              {source.range(), positions.range(), factors.range(), indices.range(), weights.range()},
              {written});
  return write != nullptr || scale != nullptr ? 2 : 1;
}

}  // namespace

bool supports_rope(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const View source(node->src[0]);
  const std::optional<uint32_t> sharing = positions_of(node);
  const int64_t span = turning_elements(node);
  const int32_t offset = node->op_params[kRopeOffset];
  const std::span sections(&node->op_params[kRopeSections], 4);
  const bool has_sections = std::ranges::min(sections) >= 0 && std::ranges::max(sections) > 0 &&
                            std::ranges::max(sections) <= int{kMostHalf};
  // The kernel moves two elements at a time.
  const bool has_couples =
      source.extent[0] % 2 == 0 && offset % 2 == 0 && span % (node->op_params[kRopeMode] == 0 ? 2 : 4) == 0;
  // llama.cpp asks with a span of 0 when it chooses a place for the frequency factors.
  return sharing && (sharing == RopeKernel::ONE_POSITION || has_sections) && has_couples && span >= 0 &&
         offset >= 0 && offset + span <= node->ne[0] && is_float(source.type) && source.has_rows(4) &&
         View(node).has_rows(4) && std::max(source.extent[0], source.extent[1]) <= kMostHalf &&
         ggml_is_contiguous(node->src[1]) && (node->src[2] == nullptr || ggml_is_contiguous(node->src[2]));
}

size_t lower_rope(Lowering& lowering, size_t index) { return add_rope(lowering, index, nullptr); }

// RMS_NORM, the MUL by its weights, ROPE, and perhaps the write to the cache.
size_t fuse_norm_and_rope(Lowering& lowering, size_t index) {
  const Norm norm = norm_at(lowering.graph, index);
  const ggml_tensor* rope = lowering.graph.at(index + 2, GGML_OP_ROPE);
  if (norm.result == norm.node || rope == nullptr || rope->src[0] != norm.result ||
      !lowering.graph.is_private(norm.result) || norm.node->type != GGML_TYPE_F32 ||
      !View(norm.node->src[0]).has_rows())
    return 0;
  const size_t count = add_rope(lowering, index + 2, &norm);
  return count != 0 ? 2 + count : 0;
}

}  // namespace anygemm::plugin
