#pragma once

#include <cstdint>

#include "host/device/target.h"
#include "host/ops/attention/kernel.h"

// Estimates of attention's time. They take every step to be seen, as only the device reads the mask.
namespace anygemm::host {

class AttentionCosts {
 public:
  AttentionCosts(const AttentionKernel& kernel, const Attention& attention, const Target& target);

  // The workgroups that the device holds at once.
  [[nodiscard]] uint64_t resident() const { return resident_; }
  // One dispatch of the main kernel, with at most so many workgroups.
  [[nodiscard]] double main_seconds(uint64_t items, uint64_t steps, uint64_t workgroups) const;
  // A dispatch that only moves so many bytes, and waits for memory so many times in a row.
  [[nodiscard]] double pass_seconds(double bytes, double waits) const;
  // The pass that rounds so many steps of a key head for the fixed-point matrix kernel.
  [[nodiscard]] double pack_seconds(double blocks) const;

 private:
  uint64_t units_;
  uint64_t resident_;
  double memory_rate_;
  double step_work_;     // The time for which a step occupies its compute unit.
  double step_latency_;  // Its time on a unit that has nothing else to do.
  double step_memory_;   // The time for which it occupies the device's memory.
  double item_work_;     // These two are what an item adds to its steps.
  double item_latency_;
  double block_bytes_;
};

}  // namespace anygemm::host
