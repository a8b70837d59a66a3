#pragma once

#include <memory>
#include <vector>

#include "host/device/facts.h"
#include "host/embedded/vulkan.h"

// What an engine should enable for anygemm when it creates its VkDevice.
namespace anygemm::host {

// The extensions and features that the kernels can use and one device offers.
class Requirements {
 public:
  // Throws for a null handle, and for a device below the baseline, naming what it lacks.
  explicit Requirements(const PhysicalDevice& device);
  ~Requirements();
  Requirements(const Requirements&) = delete;
  Requirements& operator=(const Requirements&) = delete;

  // Names as the Vulkan specification spells them. The strings are static.
  [[nodiscard]] const std::vector<const char*>& extensions() const;
  [[nodiscard]] const std::vector<const char*>& features() const;

  // The device with all of them enabled.
  [[nodiscard]] const DeviceFacts& facts() const;

  // Adds them all to `info`, and takes nothing away. Flags are set in place in the structures of its pNext
  // chain; the structures that it lacks, a copy of pEnabledFeatures and the extension list lie in this
  // object, which must outlive every use of `info`.
  void merge_into(VkDeviceCreateInfo& info);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anygemm::host
