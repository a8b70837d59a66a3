// The managed layer's VkDevice and its queue family. Whatever holds one of its Vulkan objects shares its
// ownership.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "host/embedded/calls.h"
#include "host/embedded/device_features.h"
#include "host/embedded/vulkan.h"
#include "host/managed/vulkan/fork.h"
#include "host/managed/vulkan/instance.h"

namespace anygemm::host {

struct QueueFamily {
  uint32_t index = 0;
  uint32_t timestamp_bits = 0;
};

// Empty for a device that cannot compute.
std::optional<QueueFamily> choose_queue_family(const PhysicalDevice& device);

class LogicalDevice {
 public:
  LogicalDevice(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical_device,
                bool pipeline_statistics);
  ~LogicalDevice();
  LogicalDevice(const LogicalDevice&) = delete;
  LogicalDevice& operator=(const LogicalDevice&) = delete;

  [[nodiscard]] const Instance& instance() const { return *instance_; }
  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] VkDevice handle() const { return handle_; }
  [[nodiscard]] const VkDeviceCreateInfo& create_info() const { return create_info_; }
  [[nodiscard]] const QueueFamily& queue_family() const { return queue_family_; }
  // A queue that only copies, and runs beside the other. The library leaves it to its caller.
  [[nodiscard]] std::optional<uint32_t> transfer_family() const { return transfer_family_; }
  [[nodiscard]] VkQueue transfer_queue() const;
  [[nodiscard]] EntryPoints<VkDevice> calls() const { return {get_device_proc_addr_, handle_}; }

  void end_children_abruptly() { abrupt_child_exit_.emplace(); }

 private:
  std::optional<AbruptChildExit> abrupt_child_exit_;  // It outlasts the instance.
  std::shared_ptr<const Instance> instance_;
  Adapter adapter_;
  QueueFamily queue_family_;
  std::optional<uint32_t> transfer_family_;
  FeatureStorage features_;
  std::array<VkDeviceQueueCreateInfo, 2> queue_infos_;
  VkDeviceCreateInfo create_info_;
  VkDevice handle_ = VK_NULL_HANDLE;
  PFN_vkGetDeviceProcAddr get_device_proc_addr_;
  PFN_vkDestroyDevice destroy_device_;
};

}  // namespace anygemm::host
