#include "host/ops/attention/self_test_problem.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/ops/attention/planner.h"
#include "host/plan/pipeline_variants.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostMaskHeads = 128;
constexpr uint64_t kMostTensorBytes = uint64_t{32} << 20U;
constexpr uint64_t kMostScores = uint64_t{1} << 22U;
constexpr uint64_t kFewQueries = 16;
// Whole blocks of every type, and aligned for the widest loads.
constexpr uint64_t kRowShift = 32;

// What may be varied to meet a plan's passes.
struct Variant {
  uint32_t split = 1;
  uint64_t steps = 1;  // Of each chunk.
  bool has_mask = true;
  // A tile reads more of the mask, and under a window the queries still reach every key.
  bool has_many_queries = false;
};

void choose_sizes(Attention& small, const AttentionKernel& kernel, const Variant& variant) {
  const uint64_t rows = kernel.rows();
  small.keys = (variant.split * variant.steps * kernel.step) - (kernel.step / 2) + 1;
  uint64_t least_queries = 2;
  if (variant.has_many_queries && small.window != 0)
    least_queries += small.keys - std::min(small.keys, small.window);

  if (small.mask_heads > 1) {
    small.heads = small.mask_heads;
    small.key_heads = small.heads % 2 == 0 ? 2 : 1;
    small.queries = std::max(least_queries, (rows / small.group()) + 1);
  } else {
    small.queries =
        std::max(least_queries, std::min(rows / 2, variant.has_many_queries ? rows : kFewQueries) + 1);
    small.key_heads = 2;
    small.heads = small.key_heads * std::max<uint64_t>((rows / small.queries) + 1, 2);
  }
  small.batches = small.mask_batches = small.mask_heads > 1 && small.mask_batches > 1 ? 2 : 1;
  small.first_position = static_cast<int64_t>(small.keys) - static_cast<int64_t>(small.queries);
}

// Keeps the element strides that it can.
void choose_strides(Attention& small) {
  small.output = with_dense_strides(small).output;
  for (const auto& [tensor, operand] :
       {std::pair{&small.q, Operand::a}, {&small.k, Operand::b}, {&small.v, Operand::c}}) {
    const TensorShape shape = shape_of(small, operand);
    tensor->head_stride = kRowShift * (operand == Operand::a ? shape.rows : 3);
    tensor->row_stride = kRowShift;
    tensor->batch_stride = tensor->head_stride * shape.heads;
    if (!is_quantized(tensor->type) && tensor->element_stride > 1 &&
        extent_bytes(small, operand) > kMostTensorBytes)
      tensor->element_stride = 2;
  }

  // The lines of the mask lie apart: one after another, or between each other's elements.
  TensorDesc& mask = small.mask;
  const auto lay_out_mask = [&] {
    const uint64_t lines = small.queries * small.mask_heads * small.mask_batches;
    mask.row_stride =
        mask.element_stride >= lines ? 1 : round_up((small.keys * mask.element_stride) + 1, kRowShift);
    mask.head_stride = small.queries * mask.row_stride;
    mask.batch_stride = small.mask_heads * mask.head_stride;
  };
  lay_out_mask();
  if (mask.element_stride <= 1 || extent_bytes(small, Operand::mask) <= kMostTensorBytes) return;
  mask.element_stride = 2;
  lay_out_mask();
}

SelfTestAttention shrunk(const Attention& real, const AttentionKernel& kernel, const Variant& variant) {
  Attention small = real;
  // Scores with a deviation of 1.5 give every key a weight that shows.
  small.scale = 0.5 / std::sqrt(static_cast<double>(small.key_dim));
  small.has_sinks = variant.split > 1;
  if (variant.split == 1) small.output.type = Type::f32;

  // A pipeline serves with and without a mask, and so does its verdict.
  small.has_mask = variant.has_mask;
  if (!real.has_mask) {
    small.mask = {.type = Type::f16};
    small.mask_heads = small.mask_batches = 1;
  }
  if (real.keys == 1) small.mask.element_stride = 1;
  if (small.mask_heads > kMostMaskHeads) small.mask_heads = 2;

  choose_sizes(small, kernel, variant);
  choose_strides(small);
  return {small, {.forced_kernel = name_of(AttentionChoice{kernel, variant.split})}, kernel.step};
}

// How many pipelines of `plan` are not among those of `other`.
size_t count_lacking(const Plan& plan, const Plan& other) {
  return std::ranges::count_if(plan.pipelines, [&](const PipelineKey& key) {
    return std::ranges::find(other.pipelines, without_slicing(key), without_slicing) == other.pipelines.end();
  });
}

bool has_modules_of(const Plan& plan, const Plan& other) {
  return std::ranges::all_of(other.pipelines, [&](const PipelineKey& key) {
    return std::ranges::find(plan.pipelines, key.module, &PipelineKey::module) != plan.pipelines.end();
  });
}

// From the best test to the weakest.
std::vector<Variant> variants_for(const Attention& attention) {
  std::vector<Variant> variants;
  for (const bool has_mask : {true, attention.has_mask}) {
    for (const uint64_t steps : {4U, 2U, 1U}) {
      for (const uint32_t split : {1U, 2U, 5U, 17U})
        variants.push_back({split, divide_up(steps, split), has_mask, split > 2});
    }
  }
  return variants;
}

}  // namespace

SelfTestAttention self_test_attention(const Attention& attention, const Plan& plan,
                                      const DeviceFacts& facts) {
  const AttentionKernel kernel = parse_attention_kernel(plan.kernel).kernel;
  const auto plan_of = [&](const Variant& variant) {
    const SelfTestAttention small = shrunk(attention, kernel, variant);
    return make_attention_plan(small.attention, facts, small.options);
  };
  // The split decides whether there is a merge, and which.
  Variant best;
  std::pair least{SIZE_MAX, SIZE_MAX};
  for (const Variant& variant : variants_for(attention)) {
    const Plan small = plan_of(variant);
    const std::pair differences{count_lacking(small, plan), count_lacking(plan, small)};
    if (differences >= least) continue;
    best = variant;
    least = differences;
  }

  // Only a long mask gets a pass of its own.
  for (Variant longer = best; attention.has_mask; longer.steps += divide_up(longer.steps, 2)) {
    SelfTestAttention candidate = shrunk(attention, kernel, longer);
    const Attention& small = candidate.attention;
    if (small.batches * small.heads * small.queries * small.keys > kMostScores) break;
    if (has_modules_of(plan_of(longer), plan)) return candidate;
    longer.has_many_queries = true;
  }
  return shrunk(attention, kernel, best);
}

}  // namespace anygemm::host
