#include "host/cpu/reference/formats.h"

#include <algorithm>
#include <bit>
#include <string>

#include "host/core/error.h"
#include "host/cpu/reference/convert.h"

namespace anygemm::host {
namespace {

// `count` bits from bit `first` of a little-endian field. They lie within one byte.
int bits_at(const uint8_t* field, size_t first, size_t count) {
  return (field[first / 8] >> (first % 8)) & ((1 << count) - 1);
}

uint16_t u16_at(const uint8_t* field) { return static_cast<uint16_t>(field[0] | field[1] << 8); }
double f16_at(const uint8_t* field) { return f16_value(u16_at(field)); }

// Sixteen bytes hold the first half of a sub-block in their low nibbles and the second in their high ones.
int split_nibble(const uint8_t* bytes, size_t i) { return i < 16 ? bytes[i] & 15 : bytes[i - 16] >> 4; }

int signed_byte(uint8_t byte) { return static_cast<int8_t>(byte); }

template <typename ValueAt>
SubBlock sub_block_of(double scale, ValueAt value_at) {
  // A loop for each half, into a local array, is what compilers vectorise.
  std::array<int16_t, kSubBlockLength> values;
  for (size_t i = 0; i < kSubBlockLength / 2; ++i) values[i] = static_cast<int16_t>(value_at(i));
  for (size_t i = kSubBlockLength / 2; i < kSubBlockLength; ++i)
    values[i] = static_cast<int16_t>(value_at(i));
  return {.values = values, .scales = {scale, scale}};
}

SubBlock dequantize_q4_0(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(f16_at(block), [&](size_t i) { return split_nibble(block + 2, i) - 8; });
}

SubBlock dequantize_q4_1(const uint8_t* block, size_t /*index*/) {
  SubBlock sub_block = sub_block_of(f16_at(block), [&](size_t i) { return split_nibble(block + 4, i); });
  sub_block.offset = f16_at(block + 2);
  return sub_block;
}

// `codes` is a word of fifth bits, and then the nibbles.
SubBlock sub_block_of_five_bits(double scale, const uint8_t* codes, int zero) {
  // Masks, since SSE2 cannot shift each lane by its own count.
  static constexpr std::array<uint16_t, 16> kBit{0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
                                                 0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000};
  const uint16_t first = u16_at(codes);
  const uint16_t last = u16_at(codes + 2);
  return sub_block_of(scale, [&](size_t i) {
    const bool is_high = (i < 16 ? first & kBit[i] : last & kBit[i - 16]) != 0;
    return split_nibble(codes + 4, i) + (is_high ? 16 : 0) - zero;
  });
}

SubBlock dequantize_q5_0(const uint8_t* block, size_t /*index*/) {
  return sub_block_of_five_bits(f16_at(block), block + 2, 16);
}

SubBlock dequantize_q5_1(const uint8_t* block, size_t /*index*/) {
  SubBlock sub_block = sub_block_of_five_bits(f16_at(block), block + 4, 0);
  sub_block.offset = f16_at(block + 2);
  return sub_block;
}

SubBlock dequantize_q8_0(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(f16_at(block), [&](size_t i) { return signed_byte(block[2 + i]); });
}

// Q4_K and Q5_K start alike: two f16 factors, then eight sub-scales and eight minimums of six bits. The first
// four of each kind have a byte to themselves, whose top two bits complete a nibble of the last four.
template <typename ValueAt>
SubBlock sub_block_with_minimum(const uint8_t* block, size_t index, ValueAt value_at) {
  const auto six_bits = [&](size_t kind) {
    const int own = block[4 + 4 * kind + index % 4];
    return index < 4 ? own & 63 : bits_at(block + 12 + index % 4, 4 * kind, 4) + 16 * (own >> 6);
  };
  SubBlock sub_block = sub_block_of(f16_at(block) * six_bits(0), value_at);
  sub_block.offset = -f16_at(block + 2) * six_bits(1);
  return sub_block;
}

// Two sub-blocks share 32 bytes, a nibble each.
int paired_nibble(const uint8_t* bytes, size_t index, size_t i) {
  return (bytes[32 * (index / 2) + i] >> (4 * (index % 2))) & 15;
}

SubBlock dequantize_q4_k(const uint8_t* block, size_t index) {
  return sub_block_with_minimum(block, index, [&](size_t i) { return paired_nibble(block + 16, index, i); });
}

SubBlock dequantize_q5_k(const uint8_t* block, size_t index) {
  return sub_block_with_minimum(block, index, [&](size_t i) {
    return paired_nibble(block + 48, index, i) + 16 * ((block[16 + i] >> index) & 1);
  });
}

// Four sub-blocks share 64 bytes of nibbles and 32 bytes of bit pairs.
SubBlock dequantize_q6_k(const uint8_t* block, size_t index) {
  const size_t place = index % 4;
  const uint8_t* nibbles = block + 64 * (index / 4) + 32 * (place % 2);
  const uint8_t* pairs = block + 128 + 32 * (index / 4);
  SubBlock sub_block = sub_block_of(f16_at(block + 208), [&](size_t i) {
    return ((nibbles[i] >> (4 * (place / 2))) & 15) + 16 * ((pairs[i] >> (2 * place)) & 3) - 32;
  });
  sub_block.scales[0] *= signed_byte(block[192 + 2 * index]);
  sub_block.scales[1] *= signed_byte(block[193 + 2 * index]);
  return sub_block;
}

using Levels = std::array<int16_t, 16>;
constexpr Levels kIq4Levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// Twice the numbers of E2M1, so that they are integers.
constexpr Levels kMxfp4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

SubBlock sub_block_of_levels(double scale, const Levels& levels, const uint8_t* codes) {
  return sub_block_of(scale, [&](size_t i) { return levels[static_cast<size_t>(split_nibble(codes, i))]; });
}

SubBlock dequantize_iq4_nl(const uint8_t* block, size_t /*index*/) {
  return sub_block_of_levels(f16_at(block), kIq4Levels, block + 2);
}

SubBlock dequantize_iq4_xs(const uint8_t* block, size_t index) {
  const int sub_scale = bits_at(block + 4, 4 * index, 4) + 16 * bits_at(block + 2, 2 * index, 2) - 32;
  return sub_block_of_levels(f16_at(block) * sub_scale, kIq4Levels, block + 8 + 16 * index);
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
}

// As in ggml, the exponent 255 is a number like the others, not a NaN.
SubBlock dequantize_mxfp4(const uint8_t* block, size_t /*index*/) {
  return sub_block_of_levels(power_of_two(block[0] - 128), kMxfp4Levels, block + 1);
}

SubBlock dequantize_w4(const uint8_t* block, size_t /*index*/) {
  std::array<uint8_t, kSubBlockLength> codes;
  for (size_t i = 0; i < kSubBlockLength / 2; ++i) {
    codes[2 * i] = block[i] & 15;
    codes[2 * i + 1] = block[i] >> 4;
  }
  return sub_block_of(1, [&](size_t i) { return codes[i]; });
}

SubBlock dequantize_w8(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(1, [&](size_t i) { return block[i]; });
}

void shrink_six_bit_scales(uint8_t* block) {
  for (size_t i = 0; i < 4; ++i) {
    block[4 + i] = static_cast<uint8_t>(1 + (block[4 + i] & 1));
    block[12 + i] = static_cast<uint8_t>(1 + (block[12 + i] & 0xf1));
  }
}

void shrink_q6_k_scales(uint8_t* block) {
  constexpr std::array<uint8_t, 4> kSmall{1, 2, 0xff, 0xfe};
  for (size_t i = 192; i < 208; ++i) block[i] = kSmall.at(block[i] % 4U);
}

// Even sub-blocks get 30 or 31, and odd ones 33 or 34.
void shrink_iq4_xs_scales(uint8_t* block) {
  block[2] = block[3] = 0x99;
  for (size_t i = 4; i < 8; ++i) block[i] = static_cast<uint8_t>(0x1e + (block[i] & 0x11));
}

constexpr std::array kFormats{
    WeightFormat{Type::q4_0, dequantize_q4_0, BlockFactor{0}},
    WeightFormat{Type::q5_0, dequantize_q5_0, BlockFactor{0}},
    WeightFormat{Type::q8_0, dequantize_q8_0, BlockFactor{0}},
    WeightFormat{Type::q4_k, dequantize_q4_k, BlockFactor{0}, BlockFactor{2}, shrink_six_bit_scales},
    WeightFormat{Type::q5_k, dequantize_q5_k, BlockFactor{0}, BlockFactor{2}, shrink_six_bit_scales},
    WeightFormat{Type::q6_k, dequantize_q6_k, BlockFactor{208}, std::nullopt, shrink_q6_k_scales},
    WeightFormat{Type::iq4_nl, dequantize_iq4_nl, BlockFactor{0}},
    WeightFormat{Type::iq4_xs, dequantize_iq4_xs, BlockFactor{0}, std::nullopt, shrink_iq4_xs_scales},
    WeightFormat{Type::mxfp4, dequantize_mxfp4, BlockFactor{.at = 0, .is_exponent = true}},
    WeightFormat{Type::w4, dequantize_w4},
    WeightFormat{Type::w8, dequantize_w8},
    WeightFormat{Type::q4_1, dequantize_q4_1, BlockFactor{0}, BlockFactor{2}},
    WeightFormat{Type::q5_1, dequantize_q5_1, BlockFactor{0}, BlockFactor{2}},
};

static_assert(std::ranges::count_if(kTypes, is_quantized, &TypeInfo::type) == std::ssize(kFormats),
              "each quantized type needs a decoder");

}  // namespace

const WeightFormat& weight_format(Type type) {
  for (const WeightFormat& format : kFormats) {
    if (format.type == type) return format;
  }
  throw Error(Failure::invalid_argument, std::string(info(type).name) + " is not a quantized type");
}

}  // namespace anygemm::host
