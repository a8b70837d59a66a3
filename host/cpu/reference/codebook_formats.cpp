#include "host/cpu/reference/codebook_formats.h"

#include <bit>
#include <span>

#include "host/cpu/reference/block_fields.h"

namespace anygemm::host {
namespace {

#define WORDS(first, second) (first), (second)
constexpr auto kIq1Entries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq1.inc"
});
constexpr auto kIq2XxsEntries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq2_xxs.inc"
});
constexpr auto kIq2XsEntries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq2_xs.inc"
});
constexpr auto kIq2SEntries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq2_s.inc"
});
constexpr auto kIq3XxsEntries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq3_xxs.inc"
});
constexpr auto kIq3SEntries = std::to_array<uint32_t>({
#include "shaders/formats/codebooks/iq3_s.inc"
});
#undef WORDS

struct Codebook {
  std::span<const uint32_t> entries;
  size_t length;  // The weights of an entry.
  std::array<int, 8> levels;
};

constexpr Codebook kIq1{kIq1Entries, 8, {-1, 0, 1}};
constexpr Codebook kIq2Xxs{kIq2XxsEntries, 8, {8, 25, 43}};
constexpr Codebook kIq2Xs{kIq2XsEntries, 8, {8, 25, 43}};
constexpr Codebook kIq2S{kIq2SEntries, 8, {8, 25, 43}};
constexpr Codebook kIq3Xxs{kIq3XxsEntries, 4, {4, 12, 20, 28, 36, 44, 52, 62}};
constexpr Codebook kIq3S{kIq3SEntries, 4, {1, 3, 5, 7, 9, 11, 13, 15}};

uint32_t u32_at(const uint8_t* field) { return u16_at(field) | uint32_t{u16_at(field + 2)} << 16U; }

// Each bit of `signs` makes one weight negative.
template <typename IndexAt>
SubBlock look_up(const Codebook& codebook, uint32_t signs, IndexAt index_at) {
  const size_t digit_bits = 16 / codebook.length;
  SubBlock sub_block;
  for (size_t first = 0; first < kSubBlockLength; first += codebook.length) {
    const auto index = static_cast<size_t>(index_at(first / codebook.length));
    uint32_t digits = codebook.entries[index / 2] >> (16 * (index % 2));
    for (size_t i = first; i < first + codebook.length; ++i, digits >>= digit_bits) {
      const int level = codebook.levels[digits & ((1U << digit_bits) - 1)];
      sub_block.values[i] = static_cast<float>((signs >> i & 1U) != 0 ? -level : level);
    }
  }
  return sub_block;
}

// Each octet has seven signs, `spacing` bits after the last octet's. The eighth makes their number even.
uint32_t even_signs(uint64_t fields, size_t spacing) {
  uint32_t signs = 0;
  for (size_t octet = 0; octet < 4; ++octet) {
    const auto seven = static_cast<uint32_t>(fields >> (spacing * octet)) & 127U;
    signs |= (seven | static_cast<uint32_t>(std::popcount(seven) % 2) << 7U) << (8 * octet);
  }
  return signs;
}

SubBlock scaled(SubBlock sub_block, double unit, int first_field, int last_field) {
  sub_block.scales = {unit * (2 * first_field + 1), unit * (2 * last_field + 1)};
  return sub_block;
}

}  // namespace

SubBlock dequantize_iq1_s(const uint8_t* block, size_t index) {
  const int fields = u16_at(block + 34 + 2 * index);
  const auto index_at = [&](size_t i) { return block[2 + 4 * index + i] + 256 * (fields >> (3 * i) & 7); };
  SubBlock sub_block = scaled(look_up(kIq1, 0, index_at), f16_at(block), fields >> 12 & 7, fields >> 12 & 7);
  sub_block.offsets.fill(sub_block.scales[0] / (fields < 0x8000 ? 8 : -8));
  return sub_block;
}

// Each octet is moved by an eighth, up or down, so the values count eighths.
SubBlock dequantize_iq1_m(const uint8_t* block, size_t index) {
  const uint8_t* nibbles = block + 32 + 2 * index;
  SubBlock sub_block =
      look_up(kIq1, 0, [&](size_t i) { return block[4 * index + i] + 256 * bits_at(nibbles, 4 * i, 3); });
  for (size_t i = 0; i < kSubBlockLength; ++i)
    sub_block.values[i] = 8 * sub_block.values[i] + (bits_at(nibbles, i / 8 * 4 + 3, 1) != 0 ? -1.0F : 1.0F);
  int factor = 0;
  for (size_t i = 0; i < 4; ++i) factor |= block[49 + 2 * i] >> 4 << (4 * i);
  const int fields = u16_at(block + 48 + 2 * (index / 2)) >> (6 * (index % 2));
  return scaled(sub_block, f16_value(static_cast<uint16_t>(factor)) / 8, fields & 7, fields >> 3 & 7);
}

SubBlock dequantize_iq2_xxs(const uint8_t* block, size_t index) {
  const uint8_t* own = block + 2 + 8 * index;
  return scaled(look_up(kIq2Xxs, even_signs(u32_at(own + 4), 7), [&](size_t i) { return own[i]; }),
                f16_at(block) / 8, own[7] >> 4, own[7] >> 4);
}

SubBlock dequantize_iq2_xs(const uint8_t* block, size_t index) {
  const uint8_t* own = block + 2 + 8 * index;
  const uint32_t signs = even_signs((u32_at(own) | uint64_t{u32_at(own + 4)} << 32U) >> 9U, 16);
  return scaled(look_up(kIq2Xs, signs, [&](size_t i) { return u16_at(own + 2 * i) & 511; }),
                f16_at(block) / 8, block[66 + index] & 15, block[66 + index] >> 4);
}

SubBlock dequantize_iq2_s(const uint8_t* block, size_t index) {
  const auto index_at = [&](size_t i) {
    return block[2 + 4 * index + i] + 256 * bits_at(block + 66 + index, 2 * i, 2);
  };
  return scaled(look_up(kIq2S, u32_at(block + 34 + 4 * index), index_at), f16_at(block) / 8,
                block[74 + index] & 15, block[74 + index] >> 4);
}

SubBlock dequantize_iq3_xxs(const uint8_t* block, size_t index) {
  const uint8_t* own = block + 66 + 4 * index;
  return scaled(
      look_up(kIq3Xxs, even_signs(u32_at(own), 7), [&](size_t i) { return block[2 + 8 * index + i]; }),
      f16_at(block) / 4, own[3] >> 4, own[3] >> 4);
}

SubBlock dequantize_iq3_s(const uint8_t* block, size_t index) {
  const auto index_at = [&](size_t i) {
    return block[2 + 8 * index + i] + 256 * bits_at(block + 66 + index, i, 1);
  };
  const int field = bits_at(block + 106, 4 * index, 4);
  return scaled(look_up(kIq3S, u32_at(block + 74 + 4 * index), index_at), f16_at(block), field, field);
}

}  // namespace anygemm::host
