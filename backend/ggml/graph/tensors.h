// ggml's tensors as device addresses and strides, and their types as the kernels and the library number them.
#pragma once

#include <anygemm.h>
#include <ggml.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace anygemm::plugin {

constexpr uint64_t divide_up(uint64_t x, uint64_t y) { return (x + y - 1) / y; }

// Device addresses.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  static Range of(const anygemm_span& span) { return {span.address, span.address + span.bytes}; }

  [[nodiscard]] bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  [[nodiscard]] anygemm_span span() const { return {begin, end - begin}; }
  bool operator==(const Range&) const = default;
};

// Where the elements of a tensor lie, or those of a copy that the plugin makes. As in ggml, the first axis
// is the fastest, and strides count bytes.
struct View {
  View() = default;
  // A tensor in no buffer of the plugin's gets a made-up address, which tells its alignment and lies apart
  // from those of other such tensors.
  explicit View(const ggml_tensor* tensor);
  // Without gaps.
  View(ggml_type element, const std::array<uint64_t, 4>& extents, uint64_t at);

  [[nodiscard]] uint64_t elements() const { return extent[0] * rows(); }
  [[nodiscard]] uint64_t rows() const { return extent[1] * extent[2] * extent[3]; }
  [[nodiscard]] uint64_t bytes() const;
  [[nodiscard]] uint64_t stride_in_elements(size_t axis) const;
  [[nodiscard]] Range range() const { return {address, address + bytes()}; }
  [[nodiscard]] bool is_contiguous() const;
  // `count` steps along an axis, from `first` on.
  [[nodiscard]] View part(size_t axis, uint64_t first, uint64_t count) const;
  // Axis i of the result is axis order[i] of this.
  [[nodiscard]] View permuted(const std::array<size_t, 4>& order) const;
  // Each row is without gaps, and starts at a multiple of `alignment`.
  [[nodiscard]] bool has_rows(uint64_t alignment = 1) const;
  // Its rows can be read four elements at a time.
  [[nodiscard]] bool has_quads() const;

  ggml_type type = GGML_TYPE_F32;
  uint64_t address = 0;
  std::array<uint64_t, 4> extent{};
  std::array<uint64_t, 4> stride{};  // Along an axis of one element, as if there were no gap.
};

// f32, f16 or bf16.
bool is_float(ggml_type type);
// One that llama.cpp offers for its KV cache.
bool is_cache_type(ggml_type type);
std::optional<anygemm_type> library_type(ggml_type type);
// The plugin's kernels read and write the cache's types, under the library's numbers. They move i32 as f32.
std::optional<uint32_t> kernel_type(ggml_type type);

inline float float_parameter(const ggml_tensor* node, int index) {
  return std::bit_cast<float>(node->op_params[index]);
}

}  // namespace anygemm::plugin
