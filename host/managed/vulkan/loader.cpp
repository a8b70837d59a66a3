// Opens the system's Vulkan loader at run time, so that the library also loads on a machine without one.
#include <volk.h>

#include "host/core/error.h"
#include "host/managed/vulkan/instance.h"

namespace anygemm::host {

// volk only opens the library. Its global pointers could serve only one instance, so they are never loaded.
PFN_vkGetInstanceProcAddr system_loader() {
  static const PFN_vkGetInstanceProcAddr kLoader =
      volkInitialize() == VK_SUCCESS ? vkGetInstanceProcAddr : nullptr;
  if (kLoader == nullptr) {
    throw Error(Failure::no_device,
                "no Vulkan loader is installed; it comes with a GPU's driver, or as libvulkan1");
  }
  return kLoader;
}

}  // namespace anygemm::host
