// A submission while its commands are being recorded. It counts the workgroups that must report completion.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "host/embedded/compiled_plan.h"
#include "host/embedded/vulkan.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

class GpuTimer;

struct Recording {
  VkCommandBuffer commands = VK_NULL_HANDLE;  // It has been begun.
  Span marks;                                 // The completion counter, to pass as Operand::marks.
  uint32_t expected_marks = 0;  // What the commands add to the counter. Any other total means dropped work.
  GpuTimer* timer = nullptr;

  // Call this after a dispatch whose workgroups each add one to the counter. It also shows the kernel in a
  // trace.
  void end_kernel(std::string_view name, uint32_t workgroups, std::string_view label = {});
  // Records some of a plan's dispatches in that way. It sets the marks of the first group. The operands have
  // passed the plan's checks. A trace shows `label` round these dispatches.
  void add(const CompiledPlan& compiled, size_t first_dispatch, size_t count, std::span<Operands> groups,
           std::string_view label = {});
};

// It must not submit to, or wait for, the device that runs it.
using MarkedRecorder = std::function<void(Recording&)>;

}  // namespace anygemm::host
