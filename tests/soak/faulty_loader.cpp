// Stands in for the library's way to the Vulkan loader, in a copy of the command. It gives a software driver
// the faults that ANYGEMM_TEST_FAULTS lists. Those of a pipeline strike where A is bf16.
//
//   crash, hang     as such a pipeline is made
//   lose            the device, as its work is submitted; any other that is open then is lost as well
//   garble          its results, by reading A as f16
//   misuse          Vulkan as it is made, in a way that only the validation layers mind
//   idle            no dispatch does anything
//   crash-listing, crash-opening
//   gpu             the device calls itself discrete, and crashes if two processes have work on it at once
//   chatter         it prints a line as any pipeline is made
//   swap            f16 and bf16 trade places in the faults above
//   gossip          its last words are ANYGEMM_TEST_GOSSIP, whose first line is its driverInfo too
//   twins           the device is listed twice
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include "host/core/element_type.h"
#include "host/core/files.h"
#include "host/managed/vulkan/instance.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/tools/telemetry/shared_library.h"

namespace anygemm::host {
namespace {

constexpr auto kATypeConstant = static_cast<size_t>(Constant::a_type);
// Both are in the working folder. The second grows by a byte with each loss of the device.
constexpr const char* kBusyFile = "gpu.busy";
constexpr const char* kResetsFile = "gpu.resets";

bool has_fault(const std::string& name) {
  return ("," + environment_variable("ANYGEMM_TEST_FAULTS") + ",").find("," + name + ",") !=
         std::string::npos;
}

[[noreturn]] void crash(const char* last_words) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::printf("%s", has_fault("gossip") ? environment_variable("ANYGEMM_TEST_GOSSIP").c_str() : last_words);
  std::fflush(stdout);
  std::abort();
}

uintmax_t resets() {
  return std::filesystem::exists(kResetsFile) ? std::filesystem::file_size(kResetsFile) : 0;
}

std::map<std::string, PFN_vkVoidFunction> real_functions;
#define ANYGEMM_REAL(name) reinterpret_cast<PFN_##name>(real_functions.at(#name))

std::set<VkPipeline> marked_pipelines;
bool has_bound_marked = false;
uintmax_t resets_at_opening = 0;

VKAPI_ATTR VkResult VKAPI_CALL enumerate_devices(VkInstance instance, uint32_t* count,
                                                 VkPhysicalDevice* devices) {
  if (has_fault("crash-listing")) crash("cannot probe");
  if (!has_fault("twins")) return ANYGEMM_REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
  uint32_t one = 1;
  const VkResult result = ANYGEMM_REAL(vkEnumeratePhysicalDevices)(instance, &one, devices);
  if (devices != nullptr) devices[1] = devices[0];
  *count = 2;
  return result;
}

VKAPI_ATTR void VKAPI_CALL describe_device(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  ANYGEMM_REAL(vkGetPhysicalDeviceProperties)(device, properties);
  if (has_fault("gpu")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

VKAPI_ATTR void VKAPI_CALL describe_driver(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  ANYGEMM_REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  if (!has_fault("gossip")) return;
  const std::string gossip = environment_variable("ANYGEMM_TEST_GOSSIP");
  const auto tell = [&](char* info) {
    std::snprintf(info, VK_MAX_DRIVER_INFO_SIZE, "%s", gossip.substr(0, gossip.find('\n')).c_str());
  };
  for (auto* next = static_cast<VkBaseOutStructure*>(properties->pNext); next != nullptr;
       next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
      tell(reinterpret_cast<VkPhysicalDeviceDriverProperties*>(next)->driverInfo);
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
      tell(reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(next)->driverInfo);
  }
}

VKAPI_ATTR VkResult VKAPI_CALL open_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                                           const VkAllocationCallbacks* allocator, VkDevice* device) {
  if (has_fault("crash-opening")) crash("no firmware");
  resets_at_opening = resets();
  return ANYGEMM_REAL(vkCreateDevice)(physical, info, allocator, device);
}

VKAPI_ATTR VkResult VKAPI_CALL make_pipeline(VkDevice device, VkPipelineCache cache, uint32_t /*one*/,
                                             const VkComputePipelineCreateInfo* given,
                                             const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
  VkComputePipelineCreateInfo info = *given;
  VkSpecializationInfo specialization{};
  if (info.stage.pSpecializationInfo != nullptr) specialization = *info.stage.pSpecializationInfo;
  const auto* first = static_cast<const uint32_t*>(specialization.pData);
  std::vector<uint32_t> constants(first, first + specialization.mapEntryCount);
  const auto struck = static_cast<uint32_t>(has_fault("swap") ? Type::f16 : Type::bf16);
  const bool is_marked = constants.size() > kATypeConstant && constants.at(kATypeConstant) == struck;
  if (has_fault("chatter")) std::puts("compiling");
  if (is_marked && has_fault("crash")) crash("compiler: \x1b<out of registers>");
  while (is_marked && has_fault("hang")) pause();
  if (is_marked && has_fault("misuse")) info.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO;
  if (is_marked && has_fault("garble")) {
    constants.at(kATypeConstant) = static_cast<uint32_t>(has_fault("swap") ? Type::bf16 : Type::f16);
    specialization.pData = constants.data();
    info.stage.pSpecializationInfo = &specialization;
  }
  const VkResult result =
      ANYGEMM_REAL(vkCreateComputePipelines)(device, cache, 1, &info, allocator, pipeline);
  if (is_marked) marked_pipelines.insert(*pipeline);
  return result;
}

VKAPI_ATTR void VKAPI_CALL bind(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  if (marked_pipelines.contains(pipeline)) has_bound_marked = true;
  ANYGEMM_REAL(vkCmdBindPipeline)(commands, point, pipeline);
}

VKAPI_ATTR void VKAPI_CALL dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (!has_fault("idle")) ANYGEMM_REAL(vkCmdDispatch)(commands, x, y, z);
}

VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions,
                                      VkFence fence) {
  if (has_bound_marked && has_fault("lose")) std::ofstream(kResetsFile, std::ios::app) << '!';
  if (resets() != resets_at_opening) return VK_ERROR_DEVICE_LOST;
  if (!has_fault("gpu")) return ANYGEMM_REAL(vkQueueSubmit)(queue, count, submissions, fence);
  const int busy = open(kBusyFile, O_CREAT | O_RDWR, 0600);
  if (flock(busy, LOCK_EX | LOCK_NB) != 0) crash("two processes have work on the device");
  const VkResult result = ANYGEMM_REAL(vkQueueSubmit)(queue, count, submissions, fence);
  ANYGEMM_REAL(vkQueueWaitIdle)(queue);
  close(busy);
  return result;
}

PFN_vkVoidFunction intercepted(const char* name, PFN_vkVoidFunction real);

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_device(VkDevice device, const char* name) {
  const auto find = ANYGEMM_REAL(vkGetDeviceProcAddr);
  real_functions["vkQueueWaitIdle"] = find(device, "vkQueueWaitIdle");
  return intercepted(name, find(device, name));
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_instance(VkInstance instance, const char* name) {
  static const SharedLibrary kLoader({"libvulkan.so.1"});
  return intercepted(name, kLoader.function<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>(
                               "vkGetInstanceProcAddr")(instance, name));
}

PFN_vkVoidFunction intercepted(const char* name, PFN_vkVoidFunction real) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  static const std::map<std::string, PFN_vkVoidFunction> kHooks{
      {"vkEnumeratePhysicalDevices", erased(enumerate_devices)},
      {"vkGetPhysicalDeviceProperties", erased(describe_device)},
      {"vkGetPhysicalDeviceProperties2", erased(describe_driver)},
      {"vkCreateDevice", erased(open_device)},
      {"vkGetDeviceProcAddr", erased(find_for_device)},
      {"vkCreateComputePipelines", erased(make_pipeline)},
      {"vkCmdBindPipeline", erased(bind)},
      {"vkCmdDispatch", erased(dispatch)},
      {"vkQueueSubmit", erased(submit)}};
  const auto hook = kHooks.find(name);
  if (real == nullptr || hook == kHooks.end()) return real;
  real_functions[name] = real;
  return hook->second;
}

}  // namespace

PFN_vkGetInstanceProcAddr system_loader() { return find_for_instance; }

}  // namespace anygemm::host
