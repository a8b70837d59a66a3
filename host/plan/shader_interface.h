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
  workers_m,
  workers_n,
  workers_k,
  repeat_m,
  repeat_n,
  repeat_k,
  unit_m,
  unit_n,
  unit_k,
  lanes,
  stages,
  buffers,
  drain_units,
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
  split,
  resumable,
  has_table,
  count,
};

// Where each push constant starts, in words. shaders/common/work.glsl
enum class ProductWord : uint32_t {
  a = 0,
  b = 2,
  c = 4,
  d = 6,
  bias = 8,
  workspace = 10,
  marks = 12,
  a_pitch = 14,
  b_pitch = 15,
  c_pitch = 16,
  d_pitch = 17,
  m = 18,
  n = 19,
  k = 20,
  partials_offset = 21,
  alpha = 22,
  beta = 24,
  first_tile = 26,
  tile_count = 27,
  parts = 28,
  part_steps = 29,
  first_step = 30,
  step_count = 31,
};

// shaders/kernels/pack.comp
enum class PackWord : uint32_t {
  source = 0,
  packed = 2,
  marks = 4,
  source_pitch = 6,
  inner_stride = 8,
  outer_stride = 10,
  packed_pitch = 12,
  packed_stride = 14,
  rows = 16,
  depth = 17,
  padded_depth = 18,
  inner_count = 19,
  first_item = 20,
  item_count = 21,
};

// shaders/kernels/table.comp
enum class TableWord : uint32_t { table = 0, marks = 2, words = 4 };
inline constexpr uint32_t kTableWords = 28;

// The passes round the main kernel fit the baseline device.
inline constexpr uint32_t kPassThreads = 128;
inline constexpr uint32_t kPackRows = 64;
inline constexpr uint32_t kPackDepth = 64;

}  // namespace anygemm::host
