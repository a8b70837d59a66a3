#include "host/embedded/calls.h"

namespace anygemm::host {

Error error_from(VkResult result, const std::string& call) {
  const auto error = [&](Failure failure, const std::string& cause) {
    return Error(failure, cause + " (" + call + " returned " + std::to_string(result) + ")");
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return error(Failure::out_of_memory, "out of host memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return error(Failure::out_of_memory, "out of device memory");
    case VK_ERROR_TOO_MANY_OBJECTS:
      return error(Failure::out_of_memory, "the driver allows no more objects");
    case VK_ERROR_MEMORY_MAP_FAILED:
      return error(Failure::out_of_memory, "device memory could not be mapped");
    case VK_ERROR_DEVICE_LOST:
      return error(Failure::device_lost, "the device was lost");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return error(Failure::no_device, "no Vulkan driver is installed");
    case VK_ERROR_LAYER_NOT_PRESENT:
      return error(Failure::unsupported, "a Vulkan layer could not be loaded");
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FEATURE_NOT_PRESENT:
      return error(Failure::unsupported, "the driver refused an extension or a feature that it lists");
    case VK_ERROR_INITIALIZATION_FAILED:
      return error(Failure::driver, "the Vulkan driver failed to initialise");
    default:
      return error(Failure::driver, "the Vulkan driver failed");
  }
}

std::string version_text(uint32_t api_version) {
  return std::to_string(VK_API_VERSION_MAJOR(api_version)) + "." +
         std::to_string(VK_API_VERSION_MINOR(api_version));
}

}  // namespace anygemm::host
