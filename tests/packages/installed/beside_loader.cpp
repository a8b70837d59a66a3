// An engine that links Vulkan's own loader, has its own volk and allocator, and shares the standard library's
// templates with anygemm. None of them may clash with what is inside the static library.
#include <vulkan/vulkan_core.h>

#include <anygemm.hpp>
#include <iostream>
#include <string>
#include <vector>

namespace {

int calls_of_own_copies = 0;

bool loader_works() {
  const VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance = VK_NULL_HANDLE;
  if (vkCreateInstance(&info, nullptr, &instance) != VK_SUCCESS) return false;
  uint32_t count = 0;
  vkEnumeratePhysicalDevices(instance, &count, nullptr);
  vkDestroyInstance(instance, nullptr);
  return count > 0;
}

bool multiplies(anygemm::Device& device, uint64_t b_bytes) {
  const std::vector<float> a{1, 2, 3, 4, 5, 6};
  const std::vector<float> b{7, 8, 9, 10, 11, 12};
  std::vector<float> d(4);
  try {
    device.multiply(anygemm_problem_init(ANYGEMM_F32, 2, 2, 3),
                    anygemm_host_operands_init(a.data(), 24, b.data(), b_bytes, d.data(), 16));
  } catch (const anygemm::Error& error) {
    std::cout << "With " + std::to_string(b_bytes) + " bytes of B: " << error.what() << '\n';
  }
  return d == std::vector<float>{58, 64, 139, 154};
}

}  // namespace

extern "C" int volkInitialize() { return ++calls_of_own_copies; }
extern "C" int vmaCreateAllocator() { return ++calls_of_own_copies; }

int main() try {
  anygemm::Device device;
  // The short operand makes an exception unwind inside the library.
  const bool passed = !multiplies(device, 23) && multiplies(device, 24) && loader_works();
  return passed && calls_of_own_copies == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
