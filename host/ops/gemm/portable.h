#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

// What the planner and the CPU share of the definition of portable bits in docs/numerics.md.
namespace anygemm::host {

inline constexpr uint32_t kChunkLength = 512;

// The bits of the nearest f32, ties to even. A cast would follow the host program's rounding and flush flags.
constexpr uint32_t nearest_f32_bits(double value) {
  constexpr uint64_t kImplicitOne = uint64_t{1} << 52U;
  constexpr uint32_t kInfinity = 0x7f800000;
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto sign = static_cast<uint32_t>(bits >> 32U) & 0x80000000U;
  const uint64_t fraction = bits & (kImplicitOne - 1);
  const int exponent = static_cast<int>((bits >> 52U) & 0x7ffU) - 1023;
  if (exponent == 1024 && fraction != 0) return 0x7fc00000;
  if (exponent > 127) return sign | kInfinity;
  if (exponent < -150) return sign;
  const int dropped = 29 + std::max(-126 - exponent, 0);
  const uint64_t significand = kImplicitOne | fraction;
  const uint64_t bias = (uint64_t{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1U);
  // The implicit one, and a carry out of the rounding, add to the exponent's field.
  return sign | ((static_cast<uint32_t>(std::max(exponent + 126, 0)) << 23U) +
                 static_cast<uint32_t>((significand + bias) >> dropped));
}

}  // namespace anygemm::host
