// Times a submission with the device's timestamps, and for a trace each kernel in it too. On a queue without
// timestamps it does nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/embedded/calls.h"
#include "host/embedded/vulkan.h"
#include "host/managed/submission/trace.h"
#include "host/managed/vulkan/logical_device.h"

namespace anygemm::host {

class GpuTimer {
 public:
  // Further kernels in one submission are timed together.
  static constexpr uint32_t kMostKernels = 8190;

  GpuTimer(const LogicalDevice& device, bool times_kernels);

  // These record commands.
  void reset(VkCommandBuffer commands);
  void start(VkCommandBuffer commands) const;
  void end_kernel(VkCommandBuffer commands, std::string_view name, uint64_t workgroups,
                  std::string_view label = {});
  void stop(VkCommandBuffer commands) const;

  struct Reading {
    uint64_t start_ticks = 0;
    double seconds = 0;
  };
  // Call this once the commands have run. It leaves `reading` empty if there are no timestamps.
  VkResult read(std::optional<Reading>& reading);
  // As of the last reading.
  [[nodiscard]] std::span<const Trace::Kernel> kernels() const { return kernels_; }
  [[nodiscard]] double seconds_between(uint64_t earlier_ticks, uint64_t later_ticks) const;

 private:
  void write(VkCommandBuffer commands, size_t query) const;
  [[nodiscard]] uint32_t query_count() const { return times_kernels_ ? 2 + kMostKernels : 2; }

  const LogicalDevice& device_;
  bool times_kernels_;
  PFN_vkCmdResetQueryPool reset_queries_;
  PFN_vkCmdWriteTimestamp write_timestamp_;
  PFN_vkGetQueryPoolResults read_queries_;
  Owned<VkQueryPool> pool_;  // The start, the stop, then the end of each kernel.
  std::vector<Trace::Kernel> kernels_;
};

}  // namespace anygemm::host
