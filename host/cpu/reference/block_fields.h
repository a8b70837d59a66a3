// What the CPU's decoders use to read the fields of a block.
#pragma once

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/formats.h"

namespace anygemm::host {

// `count` bits from bit `first` of a little-endian field. They lie within one byte.
inline int bits_at(const uint8_t* field, size_t first, size_t count) {
  return (field[first / 8] >> (first % 8)) & ((1 << count) - 1);
}

inline uint16_t u16_at(const uint8_t* field) { return static_cast<uint16_t>(field[0] | field[1] << 8); }
inline double f16_at(const uint8_t* field) { return f16_value(u16_at(field)); }

// Sixteen bytes hold the first half of a sub-block in their low nibbles and the second in their high ones.
inline int split_nibble(const uint8_t* bytes, size_t i) {
  return i < 16 ? bytes[i] & 15 : bytes[i - 16] >> 4;
}

inline int signed_byte(uint8_t byte) { return static_cast<int8_t>(byte); }

template <typename ValueAt>
SubBlock sub_block_of(double scale, ValueAt value_at) {
  // A loop for each half, into a local array, is what compilers vectorise.
  std::array<float, kSubBlockLength> values;
  for (size_t i = 0; i < kSubBlockLength / 2; ++i) values[i] = static_cast<float>(value_at(i));
  for (size_t i = kSubBlockLength / 2; i < kSubBlockLength; ++i) values[i] = static_cast<float>(value_at(i));
  return {.values = values, .scales = {scale, scale}};
}

}  // namespace anygemm::host
