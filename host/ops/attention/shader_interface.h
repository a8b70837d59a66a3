#pragma once

#include <cstdint>

// The specialization constants and push constants of the shaders in shaders/attention/, which explain them.
namespace anygemm::host::attention_shaders {

// arguments.glsl, and then matrix.comp or scalar.comp.
enum class Constant : uint32_t {
  threads = 0,
  key_dim = 1,
  value_dim = 2,
  query_type = 3,
  key_type = 4,
  value_type = 5,
  mask_type = 6,
  rows = 7,
  step = 8,
  one_item = 9,
  soft_cap = 10,
  max_bias = 11,
  reach_before = 12,
  reach_after = 13,
  mask_heads = 14,
  mask_batch_planes = 15,
  partial_offset = 16,
  state_bytes = 17,
  // Five each: both words of the element stride, and the high words of the row, head and batch strides.
  query_strides = 18,
  key_strides = 23,
  value_strides = 28,
  mask_strides = 33,
  teams = 38,
  loads_in_step = 39,
  mma_m = 38,
  mma_n = 39,
  mma_k = 40,
  lanes = 41,
  row_groups = 42,
  value_groups = 43,
  row_fragments = 44,
  resident_fragments = 45,
  shares_weights = 46,
  swap_middle_words = 47,
  lanes_in_lockstep = 48,
  rounds_to_nearest = 49,
  count = 50,
};

// As a reach, this is further than any key can be.
inline constexpr uint32_t kUnlimitedReach = 1U << 30U;

// arguments.glsl
enum class Word : uint32_t {
  marks = 0,
  slots = 2,
  queries = 4,
  keys = 6,
  values = 8,
  mask = 10,
  result = 12,
  query_strides = 14,
  key_strides = 17,
  value_strides = 20,
  mask_row_stride = 23,
  mask_plane_stride = 24,
  items = 25,
  queries_and_chunks = 26,
  key_heads_and_group = 27,
  steps = 28,
  key_count = 29,
  first_position = 30,
  scale = 31,
  slot_bytes = 31,
};

// merge_arguments.glsl
enum class MergeWord : uint32_t {
  marks = 0,
  partials = 2,
  carried = 4,
  sinks = 6,
  result = 8,
  element_stride = 10,
  query_stride = 12,
  head_stride = 14,
  batch_stride = 16,
  first_item = 18,
  end_item = 19,
  row_count = 20,
  slot_bytes = 21,
  queries = 22,
  key_heads = 23,
  group_heads = 24,
  chunks = 25,
  continues = 26,
};

}  // namespace anygemm::host::attention_shaders
