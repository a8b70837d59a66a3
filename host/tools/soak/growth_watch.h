#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

// Finds memory leaks during a soak test.
namespace anygemm::host::soak {

// Tells a leak from the memory that steps take and give back. It looks only at moments when a step does
// nothing but repeat its GEMM. A leak in each GEMM then raises the high-water mark within a step, and a
// leak in each step raises the lowest reading from one lap to the next.
class GrowthWatch {
 public:
  // Something has allocated memory on purpose since the last reading.
  void pause() { is_paused_ = true; }

  void observe(uint64_t bytes, uint32_t lap) {
    if (!is_paused_ && bytes > highest_) within_steps_ += bytes - highest_;
    is_paused_ = false;
    highest_ = std::max(highest_, bytes);
    if (lap != lap_ && lowest_) {
      // The first lap is still compiling pipelines, so the second is the one to compare with.
      if (lap_ != 0 && !second_laps_lowest_) second_laps_lowest_ = lowest_;
      between_laps_ = *lowest_ - std::min(*lowest_, second_laps_lowest_.value_or(*lowest_));
      lowest_.reset();
    }
    lap_ = lap;
    lowest_ = std::min(lowest_.value_or(bytes), bytes);
  }

  [[nodiscard]] uint64_t growth() const { return std::max(within_steps_, between_laps_); }

 private:
  bool is_paused_ = true;
  uint64_t highest_ = 0;
  uint64_t within_steps_ = 0;
  uint32_t lap_ = 0;
  std::optional<uint64_t> lowest_;
  std::optional<uint64_t> second_laps_lowest_;
  uint64_t between_laps_ = 0;
};

}  // namespace anygemm::host::soak
