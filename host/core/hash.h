// The checksum of files, keys and results, and its hexadecimal text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace anygemm::host {

inline constexpr uint64_t kEmptyChecksum = 0xCBF29CE484222325;

// 64-bit FNV-1a, which stored formats depend on. Pass an earlier result as `hash` to continue it.
inline uint64_t checksum(std::span<const std::byte> data, uint64_t hash = kEmptyChecksum) {
  for (const std::byte byte : data) hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;
  return hash;
}

inline std::string hex(uint64_t value, size_t digits) {
  std::string text(digits, '0');
  for (size_t i = digits; i-- > 0; value >>= 4U) text[i] = "0123456789abcdef"[value & 15U];
  return text;
}

}  // namespace anygemm::host
