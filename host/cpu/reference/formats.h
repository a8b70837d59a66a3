// The CPU's decoders, one for each quantized weight format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "host/core/element_type.h"

namespace anygemm::host {

// Consecutive weights, which every format can write as scale * value + offset. All of it is exact in f64.
struct SubBlock {
  std::array<int16_t, kSubBlockLength> values{};
  std::array<double, 2> scales{};  // One for each half.
  double offset = 0;

  [[nodiscard]] double scale(size_t index) const {
    return index < kSubBlockLength / 2 ? scales[0] : scales[1];
  }
  [[nodiscard]] double weight(size_t index) const { return scale(index) * values[index] + offset; }
};

// A number that multiplies all of a block's scales, or all of its offsets.
struct BlockFactor {
  size_t at = 0;             // In bytes.
  bool is_exponent = false;  // One byte e, for 2^(e - 128). Otherwise an f16.
};

struct WeightFormat {
  Type type;
  // Dequantizes sub-block `index` of a block. w4 and w8 give their codes, and leave the scale and offset to
  // the caller.
  SubBlock (*dequantize)(const uint8_t* block, size_t index);
  // The rest is for making test data.
  std::optional<BlockFactor> scale_factor{};
  std::optional<BlockFactor> offset_factor{};
  void (*shrink_sub_scales)(uint8_t* block) = nullptr;  // To a size of 1 or 2, if the format has any.
};

// `type` must be quantized.
const WeightFormat& weight_format(Type type);

// The code that a kernel subtracts to centre a format's values on zero; zero if they already are.
constexpr int centre_of(Type type) {
  const bool is_unsigned = info(type).decoding == Decoding::offset || is_groupwise(type);
  return is_unsigned ? 1 << (info(type).code_bits - 1) : 0;
}

}  // namespace anygemm::host
