#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "host/plan/problem.h"
#include "host/runtime/prepared_product.h"
#include "host/runtime/vulkan.h"

namespace anygemm::host {

class Stopwatch;

// A submission while its commands are being recorded.
struct Recording {
  VkCommandBuffer commands = VK_NULL_HANDLE;  // It has been begun.
  Span marks;                                 // A word to give products as Operand::marks.
  uint32_t expected_marks = 0;  // What the commands add to that word. Any other sum means dropped work.
  Stopwatch* stopwatch = nullptr;

  // Follows a dispatch whose workgroups each leave a mark. It counts them, and shows the kernel in a trace.
  void end_kernel(std::string_view name, uint32_t workgroups);
  // Records some of a product's dispatches in that way. It sets the marks of the first group.
  // The operands have passed the product's checks.
  void add(const PreparedProduct& product, size_t first_dispatch, size_t count, std::span<Operands> groups);
};

// It must not submit to, or wait for, the device that runs it.
using MarkedRecorder = std::function<void(Recording&)>;

}  // namespace anygemm::host
