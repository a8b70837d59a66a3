// The commands of a program, recorded once in a secondary command buffer that each later run only executes.
#pragma once

#include <cstdint>

#include "backend/ggml/backend/vulkan.h"
#include "backend/ggml/graph/program.h"

namespace anygemm::plugin {

class Replay {
 public:
  // Records each command's usual plan, with the device's completion counter.
  Replay(Device& device, const Vulkan& vulkan, const Program& program, anygemm_span marks);
  ~Replay();
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  // The last submission that it was added to must be complete.
  void add_to(anygemm_recording& recording) const;

 private:
  void record(const Program& program, anygemm_span marks);

  Device& device_;
  const Vulkan& vulkan_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  uint32_t marks_ = 0;
};

}  // namespace anygemm::plugin
