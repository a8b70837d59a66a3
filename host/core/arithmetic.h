// Integer arithmetic for sizes, which saturates instead of overflowing.
#pragma once

#include <cstdint>
#include <limits>

namespace anygemm::host {

inline constexpr uint64_t kSaturated = std::numeric_limits<uint64_t>::max();

constexpr uint64_t saturating_add(uint64_t x, uint64_t y) { return x > kSaturated - y ? kSaturated : x + y; }

constexpr uint64_t saturating_multiply(uint64_t x, uint64_t y) {
  return y != 0 && x > kSaturated / y ? kSaturated : x * y;
}

constexpr uint64_t divide_up(uint64_t x, uint64_t divisor) {
  return x / divisor + (x % divisor != 0 ? 1 : 0);
}

constexpr uint64_t round_up(uint64_t x, uint64_t multiple) {
  return saturating_multiply(divide_up(x, multiple), multiple);
}

}  // namespace anygemm::host
