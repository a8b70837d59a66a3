#pragma once

#include <string>
#include <utility>
#include <vector>

#include "host/core/error.h"
#include "host/embedded/vulkan.h"

// Helpers for calling Vulkan without global state: entry points, errors, enumeration and owned objects.
namespace anygemm::host {

// The Error for a failed Vulkan call.
Error error_from(VkResult result, const std::string& call);

inline void check(VkResult result, const char* call) {
  if (result < VK_SUCCESS) throw error_from(result, call);
}

// "1.3" for VK_API_VERSION_1_3.
std::string version_text(uint32_t api_version);

// Finds the entry points of one instance or device. Nothing is kept in globals, since an engine and the
// managed layer may each have their own in one process.
template <typename Handle>
class EntryPoints {
 public:
  using Lookup = PFN_vkVoidFunction(VKAPI_PTR*)(Handle, const char*);
  EntryPoints(Lookup lookup, Handle handle) : lookup_(lookup), handle_(handle) {}

  template <typename Function>
  Function find(const char* name) const {
    const PFN_vkVoidFunction function = lookup_(handle_, name);
    if (function == nullptr) throw Error(Failure::driver, std::string("the Vulkan driver lacks ") + name);
    return reinterpret_cast<Function>(function);
  }

 private:
  Lookup lookup_;
  Handle handle_;
};

#define ANYGEMM_FIND(entry_points, name) (entry_points).find<PFN_##name>(#name)

inline EntryPoints<VkInstance> entry_points(const PhysicalDevice& device) {
  return {device.get_instance_proc_addr, device.instance};
}

inline EntryPoints<VkDevice> entry_points(const PhysicalDevice& physical_device, VkDevice device) {
  return {ANYGEMM_FIND(entry_points(physical_device), vkGetDeviceProcAddr), device};
}

// Vulkan's count-then-fill protocol. `query` takes (uint32_t* count, Item* items).
template <typename Item, typename Query>
std::vector<Item> enumerate(const char* call, const Query& query, const Item& blank = {}) {
  uint32_t count = 0;
  check(query(&count, nullptr), call);
  std::vector<Item> items(count, blank);
  if (count != 0) check(query(&count, items.data()), call);
  items.resize(count, blank);
  return items;
}

// Owns an object of a VkDevice.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  template <typename Create, typename Info>
  Owned(VkDevice device, const char* call, Create create, const Info& info, Destroy destroy)
      : device_(device), destroy_(destroy) {
    check(create(device, &info, nullptr, &handle_), call);
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, nullptr);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(destroy_, other.destroy_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
};

// ANYGEMM_CREATE(entry_points, device, Fence, info) makes an Owned<VkFence>.
#define ANYGEMM_CREATE(entry_points, device, Object, info)                                          \
  Owned<Vk##Object>(device, "vkCreate" #Object, ANYGEMM_FIND(entry_points, vkCreate##Object), info, \
                    ANYGEMM_FIND(entry_points, vkDestroy##Object))

}  // namespace anygemm::host
