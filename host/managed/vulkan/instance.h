// The managed layer's VkInstance, with its validation layers and its log.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "host/embedded/vulkan.h"
#include "host/managed/listing.h"
#include "host/managed/options.h"

namespace anygemm::host {

class Instance {
 public:
  explicit Instance(InstanceOptions options);
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  [[nodiscard]] std::vector<PhysicalDevice> physical_devices() const;

  void log(Severity severity, std::string_view message) const noexcept;
  [[nodiscard]] bool validates() const { return validates_; }
  [[nodiscard]] uint64_t validation_errors() const { return validation_errors_; }

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT types,
                                                   const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                   void* self);
  void create(const VkDebugUtilsMessengerCreateInfoEXT& messenger);

  InstanceOptions options_;
  uint32_t api_version_ = 0;
  bool validates_ = false;
  std::atomic<uint64_t> validation_errors_ = 0;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  PFN_vkDestroyInstance destroy_instance_ = nullptr;
  PFN_vkDestroyDebugUtilsMessengerEXT destroy_messenger_ = nullptr;
};

// The vkGetInstanceProcAddr of the system's loader, opened at the first call. Throws if there is none.
PFN_vkGetInstanceProcAddr system_loader();

// The listing of each of `devices`.
std::vector<DeviceListing> describe_devices(const std::vector<PhysicalDevice>& devices);

}  // namespace anygemm::host
