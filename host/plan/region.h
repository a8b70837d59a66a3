#pragma once

#include <array>
#include <cstdint>

// The exact bytes of a strided operand, and whether two operands have one in common. Comparing address ranges
// is not enough: blocks of one matrix interleave without sharing an element, as in LU's update.
namespace anygemm::host {

struct Axis {
  uint64_t stride = 0;  // In bytes.
  uint64_t count = 1;
};

// The axes along which a contiguous run of bytes repeats with gaps, shortest stride first. Unused axes come
// last, so an operand without gaps has the default value.
using Axes = std::array<Axis, 3>;

// Drops those that repeat nothing, and those that only make the run longer.
Axes axes_with_gaps(uint64_t run_bytes, Axes axes);

struct Region {
  uint64_t address = 0;
  uint64_t bytes = 0;  // From the first to just past the last.
  Axes axes;

  [[nodiscard]] uint64_t run_bytes() const;
};

// Regions with the same strides take a few steps, and two matrices at most one for each line. Only batches
// that interleave at unrelated strides can need more, as the general question is NP-complete.
inline constexpr uint64_t kOverlapBudget = uint64_t{1} << 20U;

// True only if they do. The search counts `budget` down, and gives up at zero.
bool share_a_byte(const Region& x, const Region& y, uint64_t& budget);

}  // namespace anygemm::host
