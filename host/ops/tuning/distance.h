#pragma once

#include <cmath>
#include <cstdint>

// The unit in which every operation measures how unlike two of its shapes are.
namespace anygemm::host {

inline double doublings(uint64_t x, uint64_t y) {
  return std::abs(std::log2(static_cast<double>(x) / static_cast<double>(y)));
}

// What a difference in something other than a size adds, such as in the result's type or in the mask.
inline constexpr double kSmallDifference = 0.25;

}  // namespace anygemm::host
