#include "host/managed/submission/gpu_timer.h"

#include <algorithm>
#include <array>

namespace anygemm::host {

GpuTimer::GpuTimer(const LogicalDevice& device, bool times_kernels)
    : device_(device),
      times_kernels_(times_kernels),
      reset_queries_(ANYGEMM_FIND(device.calls(), vkCmdResetQueryPool)),
      write_timestamp_(ANYGEMM_FIND(device.calls(), vkCmdWriteTimestamp)),
      read_queries_(ANYGEMM_FIND(device.calls(), vkGetQueryPoolResults)) {
  if (device.queue_family().timestamp_bits == 0) return;
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = query_count()};
  pool_ = ANYGEMM_CREATE(device.calls(), device.handle(), QueryPool, info);
}

void GpuTimer::reset(VkCommandBuffer commands) {
  kernels_.clear();
  if (pool_.get() != VK_NULL_HANDLE) reset_queries_(commands, pool_.get(), 0, query_count());
}

void GpuTimer::start(VkCommandBuffer commands) const { write(commands, 0); }

void GpuTimer::stop(VkCommandBuffer commands) const { write(commands, 1); }

void GpuTimer::end_kernel(VkCommandBuffer commands, std::string_view name, uint64_t workgroups,
                          std::string_view label) {
  if (!times_kernels_ || pool_.get() == VK_NULL_HANDLE) return;
  if (kernels_.size() < kMostKernels) {
    write(commands, 2 + kernels_.size());
    kernels_.push_back({.name = std::string(name), .workgroups = workgroups, .label = std::string(label)});
    return;
  }
  if (kernels_.size() == kMostKernels) kernels_.push_back({.name = "further kernels"});
  kernels_.back().workgroups += workgroups;
}

void GpuTimer::write(VkCommandBuffer commands, size_t query) const {
  if (pool_.get() == VK_NULL_HANDLE) return;
  write_timestamp_(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_.get(), static_cast<uint32_t>(query));
}

VkResult GpuTimer::read(std::optional<Reading>& reading) {
  if (pool_.get() == VK_NULL_HANDLE) return VK_SUCCESS;
  const auto count = std::min(static_cast<uint32_t>(2 + kernels_.size()), query_count());
  std::vector<uint64_t> ticks(count);
  const VkResult result = read_queries_(device_.handle(), pool_.get(), 0, count, count * sizeof ticks[0],
                                        ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT);
  if (result != VK_SUCCESS) return result;
  reading = {.start_ticks = ticks[0], .seconds = seconds_between(ticks[0], ticks[1])};
  for (size_t index = 0; index < kernels_.size(); ++index) {
    kernels_[index].end = seconds_between(ticks[0], ticks.at(index < kMostKernels ? 2 + index : 1));
  }
  return result;
}

double GpuTimer::seconds_between(uint64_t earlier_ticks, uint64_t later_ticks) const {
  const uint64_t valid = ~uint64_t{0} >> (64 - device_.queue_family().timestamp_bits);
  const double period = device_.adapter().properties().limits.timestampPeriod;
  return static_cast<double>((later_ticks - earlier_ticks) & valid) * period * 1e-9;
}

}  // namespace anygemm::host
