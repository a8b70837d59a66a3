// Norms, RoPE and softmax, in whose kernels a team of invocations shares each row.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/ggml/kernels/interfaces/norm.h"
#include "backend/ggml/kernels/interfaces/rope.h"
#include "backend/ggml/kernels/interfaces/softmax.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"

namespace anygemm::plugin {
namespace {

// Keeps one invocation's loops within what every driver allows.
constexpr int64_t kLongestRow = int64_t{1} << 21U;
constexpr uint64_t kReductionIterations = 64;

// ROPE's parameters. With the first, ggml 1 lets YaRN's ramp start and end between frequencies.
constexpr int kRopeExactRamp = 3;
constexpr int kRopeSpan = 1, kRopeMode = 2, kRopeContext = 4, kRopeBase = 5, kRopeScale = 6;
constexpr int kRopeExtrapolation = 7, kRopeMagnitude = 8, kRopeFast = 9, kRopeSlow = 10, kRopeOffset = 15;

struct Teams {
  // Teams come in three sizes, so that few pipelines are compiled.
  Teams(const anygemm_shader_facts& facts, const View& view, uint64_t runs) {
    if (runs > 128) size = kThreads;
    if (runs > 512 && facts.max_invocations >= 2 * kThreads) size = threads = 2 * kThreads;
    items = divide_up(view.rows(), threads / size);
    iterations = 3 * divide_up(runs, size) + kReductionIterations;
  }

  uint32_t size = 32;
  uint32_t threads = kThreads;
  uint64_t items = 0;
  uint64_t iterations = 0;
};

// The SET_ROWS that follows, if it puts each token of the ROPE at `index` in a row of a cache.
const ggml_tensor* cache_write_after(const Graph& graph, size_t index) {
  const ggml_tensor* rope = graph.nodes()[index];
  const ggml_tensor* write = graph.at(index + 1, GGML_OP_SET_ROWS);
  if (write == nullptr || !graph.feeds(rope, write->src[0])) return nullptr;
  const View cache(write);
  const bool fits = is_float(cache.type) && cache.has_rows(4) && cache.rows() == cache.extent[1] &&
                    rope->ne[3] == 1 && write->src[0]->ne[0] == rope->ne[0] * rope->ne[1] &&
                    ggml_is_contiguous(write->src[1]) && !cache.range().overlaps(View(rope->src[0]).range());
  return fits ? write : nullptr;
}

// YaRN's first frequency, and how many it takes.
uint64_t ramp_of(const ggml_tensor* rope) {
  if (float_parameter(rope, kRopeExtrapolation) == 0) return 0;
  const double span = rope->op_params[kRopeSpan];
  // The frequency that makes so many turns over the context that the model was trained on.
  const auto frequency_of = [&](int turns) {
    const double period =
        rope->op_params[kRopeContext] / (2 * std::numbers::pi * float_parameter(rope, turns));
    return span / 2 * std::log(period) / std::log(double{float_parameter(rope, kRopeBase)});
  };
  const double first = std::fmax(std::floor(frequency_of(kRopeFast)), 0);
  const double last = std::fmin(std::ceil(frequency_of(kRopeSlow)), span - 1);
  const auto half = [](double x) { return static_cast<uint64_t>(std::fmin(std::fmax(x, 0), kMostHalf)); };
  return halves(half(first), half(last - first));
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
  if (extrapolation != 0) magnitude *= 1 - 0.1F * std::log(frequency_scale);

  Builder& builder = lowering.builder;
  const Teams teams(builder.facts(), source, source.extent[0] / 2);
  const RopeKernel kernel{.THREADS = teams.threads,
                          .TEAM = teams.size,
                          .IS_NEOX = rope->op_params[kRopeMode] == GGML_ROPE_TYPE_NEOX,
                          .SOURCE_TYPE = type_constant(source),
                          .TARGET_TYPE = type_constant(target),
                          .IS_NORMALISED = norm != nullptr,
                          .HAS_FACTORS = rope->src[2] != nullptr,
                          .INDEX_WORDS = write != nullptr ? ggml_type_size(indices.type) / 4 : 0};
  builder.add("rope", kernel,
              {.positions = positions.address,
               .factors = factors.address,
               .indices = indices.address,
               .weights = weights.address,
               .source = source,
               .target = target,
               .couples_and_heads = halves(source.extent[0] / 2, source.extent[1]),
               .tokens = source.extent[2],
               .row_count = source.rows(),
               .span = halves(rope->op_params[kRopeOffset] / 2, span / 2),
               .ramp = ramp_of(rope),
               .epsilon = norm != nullptr ? float_parameter(norm->node, 0) : 0,
               .log2_theta_scale = static_cast<float>(log2_theta_scale),
               .frequency_scale = frequency_scale,
               .extrapolation = extrapolation,
               .magnitude = magnitude},
              builder.memory_bound(teams.items, source.elements() * 16, teams.iterations),
              {source.range(), positions.range(), factors.range(), indices.range(), weights.range()},
              {written});
  return write != nullptr ? 2 : 1;
}

bool has_f32_rows(const ggml_tensor* tensor) {
  return tensor->type == GGML_TYPE_F32 && View(tensor).has_rows() && !ggml_is_empty(tensor) &&
         tensor->ne[0] <= kLongestRow;
}

}  // namespace

Norm norm_at(const Graph& graph, size_t index) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* multiply = node->op == GGML_OP_SUM_ROWS ? nullptr : graph.at(index + 1, GGML_OP_MUL);
  const View weights = optional_view(graph.partner(node, multiply));
  const bool is_row = weights.rows() == 1 && weights.extent[0] == View(node).extent[0];
  return is_row ? Norm{node, multiply, weights} : Norm{node, node, {}};
}

bool supports_norm(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return has_f32_rows(node) && has_f32_rows(node->src[0]);
}

// RMS_NORM, the MUL by its weights, ROPE, and perhaps the write to the cache.
size_t fuse_norm_and_rope(Lowering& lowering, size_t index) {
  const Norm norm = norm_at(lowering.graph, index);
  const ggml_tensor* rope = lowering.graph.at(index + 2, GGML_OP_ROPE);
  if (norm.result == norm.node || rope == nullptr || rope->src[0] != norm.result ||
      !lowering.graph.is_private(norm.result))
    return 0;
  const size_t count = add_rope(lowering, index + 2, &norm);
  return count != 0 ? 2 + count : 0;
}

size_t lower_norm(Lowering& lowering, size_t index) {
  Norm norm = norm_at(lowering.graph, index);
  const ggml_tensor* node = norm.node;
  const View source(node->src[0]);
  if (!is_in_place_or_apart(source, View(norm.result)) ||
      norm.weights.range().overlaps(View(norm.result).range()))
    norm = {node, node, {}};
  const View target(norm.result);
  const bool is_weighted = norm.result != node;
  const uint32_t kind = operation_of(node)->variant;
  const bool has_quads = source.has_quads() && (kind == NormKernel::SUM || target.has_quads()) &&
                         (!is_weighted || norm.weights.has_quads());
  const uint32_t width = has_quads ? 4 : 1;

  Builder& builder = lowering.builder;
  const Teams teams(builder.facts(), source, source.extent[0] / width);
  builder.add("norm",
              NormKernel{.THREADS = teams.threads,
                         .TEAM = teams.size,
                         .WIDTH = width,
                         .KIND = kind,
                         .IS_WEIGHTED = is_weighted},
              {.extent = {source.extent[0] / width, source.extent[1], source.extent[2]},
               .row_count = source.rows(),
               .weights = norm.weights.address,
               .source = source,
               .target = target,
               .epsilon = float_parameter(node, 0)},
              builder.memory_bound(teams.items, source.elements() * 48 / width, teams.iterations),
              {source.range(), norm.weights.range()}, {target.range()});
  return is_weighted ? 2 : 1;
}

bool supports_rope(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const View source(node->src[0]);
  const int32_t mode = node->op_params[kRopeMode];
  const int32_t span = node->op_params[kRopeSpan];
  const int32_t offset = node->op_params[kRopeOffset];
  if (node->op_params[kRopeExactRamp] != 0 && float_parameter(node, kRopeExtrapolation) != 0) return false;
  // The kernel moves two elements at a time.
  const bool has_couples = source.extent[0] % 2 == 0 && offset % 2 == 0 && span % (mode == 0 ? 2 : 4) == 0;
  // llama.cpp asks with a span of 0 when it chooses a place for the frequency factors.
  return (mode == 0 || mode == GGML_ROPE_TYPE_NEOX) && has_couples && span >= 0 && offset >= 0 &&
         int64_t{offset} + span <= node->ne[0] && is_float(source.type) && source.has_rows(4) &&
         View(node).has_rows(4) && std::max(source.extent[0], source.extent[1]) <= kMostHalf &&
         ggml_is_contiguous(node->src[1]) && (node->src[2] == nullptr || ggml_is_contiguous(node->src[2]));
}

size_t lower_rope(Lowering& lowering, size_t index) { return add_rope(lowering, index, nullptr); }

bool supports_softmax(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  const ggml_tensor* mask = node->src[1];
  const ggml_tensor* sinks = node->src[2];
  return supports_norm(node, facts) && (mask == nullptr || (is_float(mask->type) && View(mask).has_rows())) &&
         (sinks == nullptr || has_f32_rows(sinks));
}

void add_softmax(Builder& builder, const ggml_tensor* node, const View& flags) {
  const View source(node->src[0]);
  const View mask = optional_view(node->src[1]);
  const View sinks = optional_view(node->src[2]);
  const View target(node);
  const Teams teams(builder.facts(), source, source.extent[0]);
  const bool has_flags = flags.elements() != 0;
  const uint64_t flag_sharers =
      has_flags ? halves(source.extent[2] / flags.extent[2], source.extent[3] / flags.extent[3]) : 0;
  builder.add("softmax",
              SoftmaxKernel{.THREADS = teams.threads,
                            .TEAM = teams.size,
                            .HAS_MASK = node->src[1] != nullptr,
                            .MASK_TYPE = type_constant(mask),
                            .HAS_FLAGS = has_flags},
              {.extent = {source.extent[0], source.extent[1], source.extent[2]},
               .row_count = source.rows(),
               .sinks = sinks.address,
               .flags = flags.address,
               .source = source,
               .target = target,
               .mask = mask,
               .mask_extent2 = std::max<uint64_t>(mask.extent[2], 1),
               .mask_extent3 = std::max<uint64_t>(mask.extent[3], 1),
               .scale = float_parameter(node, 0),
               .max_bias = float_parameter(node, 1),
               .flag_sharers = flag_sharers},
              builder.memory_bound(teams.items, source.elements() * 24, teams.iterations),
              {source.range(), mask.range(), sinks.range(), flags.range()}, {target.range()});
}

size_t lower_softmax(Lowering& lowering, size_t index) {
  add_softmax(lowering.builder, lowering.graph.nodes()[index], {});
  return 1;
}

}  // namespace anygemm::plugin
