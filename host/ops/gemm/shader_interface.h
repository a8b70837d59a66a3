#pragma once

#include <cstdint>

// The numbering that the planner shares with the shaders, which say what each value means.
namespace anygemm::host {

// shaders/common/constants.glsl
enum class Constant : uint32_t {
  threads,
  tile_m,
  tile_n,
  tile_k,
  grid_m,
  grid_n,
  grid_k,
  fragments_m,
  fragments_n,
  fragments_k,
  mma_m,
  mma_n,
  mma_k,
  lanes,
  stages,
  epilogue_fragments,
  a_type,
  b_type,
  a_k_major,
  b_k_major,
  a_packed,
  b_packed,
  d_type,
  d_m_major,
  has_c,
  c_type,
  c_m_major,
  bias,
  bias_type,
  activation,
  split_k,
  resumable,
  schedule,
  weight_group_sub_blocks,
  weight_scale_type,
  has_zero_points,
  has_weight_group_arrays,
  has_row_scales,
  has_column_scales,
  lane_order,
  swap_middle_words,
  unpack,
  one_item,
  interleave,
  chunk_length,
  has_partials,
  canonical_results,
  rounds_to_nearest,
  has_dot_product,
  pipelined_at,
  b_copied,
  split_f16_role,
  has_short_table,
  scheduling_barrier,
  // shaders/fusion/functions.glsl
  norm,
  gate,
  gate_slope,
  gate_limit,
  mixes_experts,
  has_expert_biases,
  weight_count,
  lanes_in_lockstep,
  // shaders/common/constants.glsl
  weight_group_rows,
  fragment_row_lanes,
  loads_in_step,
  converts_bytes,
  count,
};

// shaders/gemm/split_f16.glsl
enum class SplitF16Role : uint32_t { none, split, fallback };
// shaders/gemm/layouts/split_f16.glsl
inline constexpr uint32_t kSplitF16BlockRows = 32;
inline constexpr uint32_t kSplitF16HeaderBytes = 144;

// shaders/common/row_scales.glsl
inline constexpr uint64_t kAmaxChunkLength = 2048;
inline constexpr uint64_t kMostAmaxSlots = 8;
// shaders/gemm/rescaling.glsl. It lies in the top two bits of GemmWord::first_step.
enum class Attempt : uint32_t { only, first, second };
inline constexpr uint32_t kAttemptShift = 30;

// shaders/gemm/argument_table.glsl
enum class Schedule : uint32_t { single, batched, routed, sorted, grouped };

// Where each push constant starts, in words. shaders/gemm/work.glsl
enum class GemmWord : uint32_t {
  a = 0,
  b = 2,
  c = 4,
  d = 6,
  bias = 8,
  workspace = 10,
  marks = 12,
  a_stride = 14,
  b_stride = 15,
  c_stride = 16,
  d_stride = 17,
  m = 18,
  n = 19,
  k = 20,
  partials_offset = 21,
  alpha = 22,
  beta = 24,
  first_tile = 26,
  tile_count = 27,
  splits = 28,
  split_steps = 29,
  first_step = 30,
  step_count = 31,
};

// shaders/passes/parts/pack_work.glsl. The dense pack kernel has a second side where the others have the
// rest.
enum class PackWord : uint32_t {
  marks = 0,
  k = 2,
  first_item = 3,
  item_count = 4,
  first_b_item = 5,
  first_chunk = 5,  // Of the amax pass (the module "tops").
  side = 6,
  b_side = 18,
  packed_stride = 18,
  packed_matrix_stride = 20,
  scales = 22,
  zeros = 24,
};
enum class PackSideWord : uint32_t {
  plain = 0,
  packed = 2,
  stride = 4,
  inner_stride = 6,
  outer_stride = 8,
  rows = 10,
  inner_count = 11
};

// shaders/passes/route.comp
enum class RouteWord : uint32_t {
  ids = 0,
  routes = 2,
  columns = 4,
  marks = 6,
  inner_stride = 8,
  outer_stride = 10,
  inner_count = 12,
  batch_count = 13,
  expert_count = 14,
  route_count = 15,
};
inline constexpr uint32_t kRouteBytes = 16;
inline constexpr uint32_t kMaxRouteThreads = 1024;

// shaders/passes/table.comp
inline constexpr const char* kTableModule = "table";
enum class TableWord : uint32_t { table = 0, marks = 2, words = 4 };
inline constexpr uint32_t kTableWords = 28;

// The passes before and after the main kernel fit the baseline device.
inline constexpr uint32_t kPassThreads = 128;
// A bound on one invocation's loop iterations in one item of such a pass.
inline constexpr uint64_t kPassItemIterations = 8192;
inline constexpr uint32_t kPackSide = 64;

// shaders/gemm/layouts/quantized_activations.glsl
inline constexpr uint32_t kActivationBlockBytes = 48;

}  // namespace anygemm::host
