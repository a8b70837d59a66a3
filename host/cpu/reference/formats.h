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
  std::array<float, kSubBlockLength> values{};  // Integers, except in fp8.
  // One of each for each half.
  std::array<double, 2> scales{};
  std::array<double, 2> offsets{};

  [[nodiscard]] double scale(size_t index) const { return scales.at(index / (kSubBlockLength / 2)); }
  [[nodiscard]] double offset(size_t index) const { return offsets.at(index / (kSubBlockLength / 2)); }
  [[nodiscard]] double weight(size_t index) const { return scale(index) * values[index] + offset(index); }
};

// A number that multiplies all of a block's scales, or all of its offsets.
struct BlockFactor {
  enum class Form {
    f16,
    f16_in_nibbles,  // In the top nibbles of four 16-bit words.
    exponent,        // One byte e, for 2^(e - 128).
    e4m3_scales,     // There is none, but four scales that are half an E4M3 number each.
  };
  size_t at = 0;  // In bytes.
  Form form = Form::f16;
  double least_multiple = 1;  // The least scale or offset, but for zero, under a factor of 1.

  // `bits` are those of an f16, or a byte.
  void store(uint32_t bits, std::byte* block) const;
};

struct WeightFormat {
  Type type;
  // Dequantizes sub-block `index` of a block. w4, w8 and fp8 give their codes, and leave the scale and offset
  // to the caller.
  SubBlock (*dequantize)(const uint8_t* block, size_t index);
  // The rest is for making test data.
  std::optional<BlockFactor> scale_factor{};
  std::optional<BlockFactor> offset_factor{};
  void (*shrink_sub_scales)(uint8_t* block) = nullptr;  // To a size of at most 3, if the format has any.
};

// `type` must be quantized.
const WeightFormat& weight_format(Type type);

// The code that a kernel subtracts to centre a format's values on zero; zero if they already are.
constexpr int centre_of(Type type) {
  const bool is_unsigned =
      info(type).decoding == Decoding::offset || info(type).decoding == Decoding::groupwise;
  return is_unsigned ? 1 << (info(type).octet_bits / 8 - 1) : 0;
}

// Matrix units get 1/256 of such a format's values, and 256 times its scales.
constexpr bool has_small_values(Type type) {
  return is_fp8(type) || (has_codebook(type) && type != Type::iq1_s && type != Type::iq1_m);
}

}  // namespace anygemm::host
