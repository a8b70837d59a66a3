#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "host/managed/device.h"

// The small things that every tool does on a device: uploading, poisoning, packing, and timing runs.
namespace anygemm::host::harness {

// Repeated, this is a NaN of every floating-point type, and -1 of every integer type.
inline constexpr uint8_t kPoisonByte = 0xff;
inline constexpr uint32_t kPoisonWord = 0xffffffff;

// A tool's own submission aims at this share of the time budget, which leaves room for a clock that falls.
inline constexpr double kBudgetShare = 0.25;
// As the device assumes of a kernel that it has not met: it may take this many times its estimate.
inline constexpr double kCautiousSlowness = 16;

[[nodiscard]] Buffer uploaded(Device& device, std::span<const std::byte> bytes);
[[nodiscard]] Buffer filled(Device& device, uint64_t bytes, uint32_t word);

// An estimate of the time to read or write so many bytes, with no load limit.
[[nodiscard]] double memory_seconds(const Device& device, uint64_t bytes);

// Runs a plan, waits, and returns the device's seconds. The device slices a plan that has a time budget. Any
// other is recorded whole, as an engine records it.
double run_once(Device& device, const CompiledPlan& compiled, const Operands& operands);

// Packs the operand that `packing` names, from its place in `plain`.
void pack(Device& device, const CompiledPacking& packing, Operands plain, Span destination);

// Calls record(0) to record(count - 1), with a barrier between each two.
void record_back_to_back(const Device& device, VkCommandBuffer commands, size_t count,
                         const std::function<void(size_t)>& record);

struct BurstSeconds {
  double device = 0;  // By its timestamps.
  double host = 0;    // From the end of recording until the host sees the work finish.
};

// A burst is one submission of `count` runs, back to back. This submits one and waits for it.
BurstSeconds time_burst(Device& device, size_t count, double estimated_seconds_each, const Recorder& record);

}  // namespace anygemm::host::harness
