#include "tests/runtime/simulated_gpu.h"

#include <algorithm>
#include <span>
#include <utility>

#include "host/embedded/adapter.h"
#include "host/ops/gemm/shader_interface.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

uint32_t word_of(std::span<const uint32_t> push, GemmWord word) { return push[static_cast<size_t>(word)]; }

double steps_of(SimulatedGpu::Work work) { return static_cast<double>(work.tiles) * work.steps; }

}  // namespace

SimulatedGpu::Work SimulatedGpu::work_of_gemm(std::span<const uint32_t> push) {
  return {word_of(push, GemmWord::tile_count), word_of(push, GemmWord::step_count)};
}

SimulatedGpu::SimulatedGpu(Shim& shim, WorkReader work_of)
    : work_of_(work_of),
      tick_seconds_(1e-9 * Adapter(device().handles().physical_device).properties().limits.timestampPeriod) {
  watch_recording(shim);
  watch_queue(shim);
}

void SimulatedGpu::watch_recording(Shim& shim) {
  ANYGEMM_REPLACE(shim, vkCmdPushConstants,
                  [this](auto real, VkCommandBuffer commands, auto layout, auto stages, uint32_t offset,
                         uint32_t bytes, const void* values) {
                    const Work work = work_of_({static_cast<const uint32_t*>(values), kPushWords});
                    recording_.seconds += steps_of(work) * step_seconds_;
                    recording_.tiles += work.tiles;
                    real(commands, layout, stages, offset, bytes, values);
                  });
  ANYGEMM_REPLACE(shim, vkCmdDispatch, [this](auto real, VkCommandBuffer commands, uint32_t x, auto... rest) {
    recording_.most_workgroups = std::max(recording_.most_workgroups, x);
    real(commands, x, rest...);
  });
  ANYGEMM_REPLACE(shim, vkCmdWriteTimestamp,
                  [this](auto real, VkCommandBuffer commands, auto stage, VkQueryPool pool, uint32_t query) {
                    seconds_[pool] = recording_.seconds;
                    real(commands, stage, pool, query);
                  });
}

void SimulatedGpu::watch_queue(Shim& shim) {
  ANYGEMM_REPLACE(shim, vkCreateDevice, [this](auto real, auto... arguments) {
    is_lost_ = false;
    return real(arguments...);
  });
  ANYGEMM_REPLACE(shim, vkQueueSubmit,
                  [this](auto real, VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
                    const Submitted submitted = std::exchange(recording_, {});
                    if (submitted.tiles != 0) submissions_.push_back(submitted);
                    is_lost_ = is_lost_ || submitted.seconds > watchdog_seconds_;
                    return real(queue, is_lost_ ? 0 : count, work, fence);
                  });
  ANYGEMM_REPLACE(shim, vkWaitForFences, [this](auto real, auto... arguments) {
    const VkResult result = real(arguments...);
    return is_lost_ && result == VK_SUCCESS ? VK_ERROR_DEVICE_LOST : result;
  });
  ANYGEMM_REPLACE(shim, vkGetQueryPoolResults,
                  [this](auto, VkDevice, VkQueryPool pool, uint32_t, uint32_t, size_t, void* data, auto...) {
                    const std::span ticks(static_cast<uint64_t*>(data), 2);
                    ticks[0] = 0;
                    ticks[1] = static_cast<uint64_t>(seconds_[pool] / tick_seconds_);
                    return VK_SUCCESS;
                  });
}

void SimulatedGpu::set_speed(const Plan& whole, double seconds) {
  double steps = 0;
  for (const Dispatch& dispatch : whole.dispatches) steps += steps_of(work_of_(dispatch.push));
  step_seconds_ = seconds / steps;
}

std::vector<SimulatedGpu::Submitted> SimulatedGpu::take_submissions() {
  return std::exchange(submissions_, {});
}

}  // namespace anygemm::test
