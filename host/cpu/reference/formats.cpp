#include "host/cpu/reference/formats.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <string>

#include "host/core/error.h"
#include "host/cpu/reference/block_fields.h"
#include "host/cpu/reference/codebook_formats.h"

namespace anygemm::host {
namespace {

SubBlock dequantize_q4_0(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(f16_at(block), [&](size_t i) { return split_nibble(block + 2, i) - 8; });
}

SubBlock dequantize_q4_1(const uint8_t* block, size_t /*index*/) {
  SubBlock sub_block = sub_block_of(f16_at(block), [&](size_t i) { return split_nibble(block + 4, i); });
  sub_block.offsets.fill(f16_at(block + 2));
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
  sub_block.offsets.fill(f16_at(block + 2));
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
  sub_block.offsets.fill(-f16_at(block + 2) * six_bits(1));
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
constexpr Levels kE2m1Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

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
  return sub_block_of_levels(power_of_two(block[0] - 128), kE2m1Levels, block + 1);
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

// Four sub-blocks share 32 bytes, a pair of bits each.
int stacked_pair(const uint8_t* bytes, size_t index, size_t i) {
  return (bytes[32 * (index / 4) + i] >> (2 * (index % 4))) & 3;
}

SubBlock dequantize_q2_k(const uint8_t* block, size_t index) {
  SubBlock sub_block = sub_block_of(0, [&](size_t i) { return stacked_pair(block + 16, index, i); });
  for (size_t half = 0; half < 2; ++half) {
    sub_block.scales.at(half) = f16_at(block + 80) * (block[2 * index + half] & 15);
    sub_block.offsets.at(half) = -f16_at(block + 82) * (block[2 * index + half] >> 4);
  }
  return sub_block;
}

SubBlock dequantize_q3_k(const uint8_t* block, size_t index) {
  SubBlock sub_block = sub_block_of(f16_at(block + 108), [&](size_t i) {
    return stacked_pair(block + 32, index, i) + 4 * ((block[i] >> index) & 1) - 4;
  });
  for (size_t half = 0; half < 2; ++half) {
    const size_t scale = 2 * index + half;
    sub_block.scales.at(half) *= bits_at(block + 96 + scale % 8, 4 * (scale / 8), 4) +
                                 16 * bits_at(block + 104 + scale % 4, 2 * (scale / 4), 2) - 32;
  }
  return sub_block;
}

// A byte is a fraction of 256, whose leading digits in base 3 are the codes. Runs of 32, 16 and 4 bytes each
// give all their first digits, then all their second ones, and so on.
SubBlock dequantize_tq1_0(const uint8_t* block, size_t index) {
  static constexpr std::array kPowers{1, 3, 9, 27, 81};
  return sub_block_of(f16_at(block + 52), [&](size_t i) {
    const size_t weight = kSubBlockLength * index + i;
    const size_t first = weight < 160 ? 0 : weight < 240 ? 32 : 48;
    const size_t run = weight < 160 ? 32 : weight < 240 ? 16 : 4;
    const size_t place = weight - 5 * first;
    return block[first + place % run] * kPowers.at(place / run) % 256 * 3 / 256 - 1;
  });
}

SubBlock dequantize_tq2_0(const uint8_t* block, size_t index) {
  return sub_block_of(f16_at(block + 64), [&](size_t i) { return stacked_pair(block, index, i) - 1; });
}

SubBlock dequantize_q1_0(const uint8_t* block, size_t index) {
  return sub_block_of(f16_at(block), [&](size_t i) { return 2 * bits_at(block + 2 + 4 * index, i, 1) - 1; });
}

SubBlock dequantize_q2_0(const uint8_t* block, size_t index) {
  return sub_block_of(f16_at(block), [&](size_t i) { return bits_at(block + 2 + 8 * index, 2 * i, 2) - 1; });
}

// Of the low seven bits, as if all ones were a number too.
double e4m3_magnitude(uint8_t byte) {
  const int exponent = (byte >> 3) & 15;
  return (exponent == 0 ? byte & 7 : 8 + (byte & 7)) * power_of_two(std::max(exponent, 1) - 10);
}

// As in ggml, the scale 0x7f is zero, and a scale's top bit is otherwise ignored.
SubBlock dequantize_nvfp4(const uint8_t* block, size_t index) {
  SubBlock sub_block = sub_block_of(0, [&](size_t i) {
    return kE2m1Levels[static_cast<size_t>(
        bits_at(block + 4 + 16 * index + 8 * (i / 16) + i % 8, 4 * (i / 8 % 2), 4))];
  });
  for (size_t half = 0; half < 2; ++half) {
    const uint8_t scale = block[2 * index + half];
    sub_block.scales.at(half) = scale == 0x7f ? 0 : e4m3_magnitude(scale) / 2;
  }
  return sub_block;
}

SubBlock dequantize_fp8_e4m3(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(1, [&](size_t i) {
    if ((block[i] & 0x7f) == 0x7f) return std::numeric_limits<double>::quiet_NaN();
    return block[i] < 0x80 ? e4m3_magnitude(block[i]) : -e4m3_magnitude(block[i]);
  });
}

SubBlock dequantize_fp8_e5m2(const uint8_t* block, size_t /*index*/) {
  return sub_block_of(1, [&](size_t i) { return f16_value(static_cast<uint16_t>(block[i] << 8)); });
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

// The first eight get 30 or 31, and the others 33 or 34.
void shrink_q3_k_scales(uint8_t* block) {
  for (size_t i = 96; i < 104; ++i) block[i] = static_cast<uint8_t>(0x1e + (block[i] & 0x11));
  std::fill_n(block + 104, 4, 0xa5);
}

// Clears some bits of `count` bytes, which lie `stride` apart.
template <size_t kFirst, size_t kCount, size_t kStride, uint8_t kKept>
void keep_bits(uint8_t* block) {
  for (size_t i = 0; i < kCount; ++i) block[kFirst + i * kStride] &= kKept;
}

void shrink_iq1_m_scales(uint8_t* block) {
  keep_bits<48, 4, 2, 0x49>(block);
  keep_bits<49, 4, 2, 0xf2>(block);
}

using Form = BlockFactor::Form;
constexpr BlockFactor kFactorOfEighths{.least_multiple = 0.125};

constexpr std::array kFormats{
    WeightFormat{Type::q4_0, dequantize_q4_0, BlockFactor{0}},
    WeightFormat{Type::q5_0, dequantize_q5_0, BlockFactor{0}},
    WeightFormat{Type::q8_0, dequantize_q8_0, BlockFactor{0}},
    WeightFormat{Type::q4_k, dequantize_q4_k, BlockFactor{0}, BlockFactor{2}, shrink_six_bit_scales},
    WeightFormat{Type::q5_k, dequantize_q5_k, BlockFactor{0}, BlockFactor{2}, shrink_six_bit_scales},
    WeightFormat{Type::q6_k, dequantize_q6_k, BlockFactor{208}, std::nullopt, shrink_q6_k_scales},
    WeightFormat{Type::iq4_nl, dequantize_iq4_nl, BlockFactor{0}},
    WeightFormat{Type::iq4_xs, dequantize_iq4_xs, BlockFactor{0}, std::nullopt, shrink_iq4_xs_scales},
    WeightFormat{Type::mxfp4, dequantize_mxfp4, BlockFactor{.at = 0, .form = Form::exponent}},
    WeightFormat{Type::w4, dequantize_w4},
    WeightFormat{Type::w8, dequantize_w8},
    WeightFormat{Type::q4_1, dequantize_q4_1, BlockFactor{0}, BlockFactor{2}},
    WeightFormat{Type::q5_1, dequantize_q5_1, BlockFactor{0}, BlockFactor{2}},
    WeightFormat{Type::q2_k, dequantize_q2_k, BlockFactor{80}, BlockFactor{82}},
    WeightFormat{Type::q3_k, dequantize_q3_k, BlockFactor{108}, std::nullopt, shrink_q3_k_scales},
    WeightFormat{Type::iq1_s, dequantize_iq1_s, kFactorOfEighths, std::nullopt, keep_bits<35, 8, 2, 0x9f>},
    WeightFormat{Type::iq1_m, dequantize_iq1_m, BlockFactor{48, Form::f16_in_nibbles, 0.125}, std::nullopt,
                 shrink_iq1_m_scales},
    WeightFormat{Type::iq2_xxs, dequantize_iq2_xxs, kFactorOfEighths, std::nullopt, keep_bits<9, 8, 8, 0x1f>},
    WeightFormat{Type::iq2_xs, dequantize_iq2_xs, kFactorOfEighths, std::nullopt, keep_bits<66, 8, 1, 0x11>},
    WeightFormat{Type::iq2_s, dequantize_iq2_s, kFactorOfEighths, std::nullopt, keep_bits<74, 8, 1, 0x11>},
    WeightFormat{Type::iq3_xxs, dequantize_iq3_xxs, BlockFactor{.least_multiple = 0.25}, std::nullopt,
                 keep_bits<69, 8, 4, 0x1f>},
    WeightFormat{Type::iq3_s, dequantize_iq3_s, BlockFactor{0}, std::nullopt, keep_bits<106, 4, 1, 0x11>},
    WeightFormat{Type::tq1_0, dequantize_tq1_0, BlockFactor{52}},
    WeightFormat{Type::tq2_0, dequantize_tq2_0, BlockFactor{64}},
    WeightFormat{Type::q1_0, dequantize_q1_0, BlockFactor{0}},
    WeightFormat{Type::q2_0, dequantize_q2_0, BlockFactor{0}},
    WeightFormat{Type::nvfp4, dequantize_nvfp4, BlockFactor{.form = Form::e4m3_scales}},
    WeightFormat{Type::fp8_e4m3, dequantize_fp8_e4m3},
    WeightFormat{Type::fp8_e5m2, dequantize_fp8_e5m2},
};

static_assert(std::ranges::count_if(kTypes, is_quantized, &TypeInfo::type) == std::ssize(kFormats),
              "each quantized type needs a decoder");

}  // namespace

void BlockFactor::store(uint32_t bits, std::byte* block) const {
  std::byte* bytes = block + at;
  for (size_t i = 0; i < 4; ++i) {
    if (form == Form::f16_in_nibbles) {
      bytes[2 * i + 1] = (bytes[2 * i + 1] & std::byte{15}) | static_cast<std::byte>(bits >> (4 * i) << 4);
    } else if (form == Form::e4m3_scales) {
      // One bit of what is there doubles a scale, so that they differ.
      bytes[i] =
          static_cast<std::byte>(bits + (std::to_integer<uint32_t>(bytes[i]) & 1) * std::min(bits, 8U));
    } else if (i < (form == Form::f16 ? 2 : 1)) {
      bytes[i] = static_cast<std::byte>(bits >> (8 * i));
    }
  }
}

const WeightFormat& weight_format(Type type) {
  for (const WeightFormat& format : kFormats) {
    if (format.type == type) return format;
  }
  throw Error(Failure::invalid_argument, std::string(info(type).name) + " is not a quantized type");
}

}  // namespace anygemm::host
