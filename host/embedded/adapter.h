#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "host/embedded/vulkan.h"

// The properties and extensions of a physical device, read once.
namespace anygemm::host {

// What a physical device says of itself before any feature is asked about.
class Adapter {
 public:
  // Throws for a null handle.
  explicit Adapter(const PhysicalDevice& device);

  [[nodiscard]] const PhysicalDevice& device() const { return device_; }
  [[nodiscard]] const VkPhysicalDeviceProperties& properties() const { return properties_; }
  [[nodiscard]] std::string name() const { return static_cast<const char*>(properties_.deviceName); }
  // The lesser of the device's and the instance's.
  [[nodiscard]] uint32_t api_version() const { return api_version_; }
  [[nodiscard]] bool offers(std::string_view extension) const { return extensions_.contains(extension); }

  // One of the structures that extend VkPhysicalDeviceProperties2.
  template <typename Properties>
  [[nodiscard]] Properties query(VkStructureType type) const {
    Properties properties{.sType = type};
    query_into(&properties);
    return properties;
  }

 private:
  void query_into(void* structure) const;

  PhysicalDevice device_;
  VkPhysicalDeviceProperties properties_{};
  uint32_t api_version_ = 0;
  std::set<std::string, std::less<>> extensions_;
};

}  // namespace anygemm::host
