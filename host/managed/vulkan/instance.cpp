#include "host/managed/vulkan/instance.h"

#include <algorithm>
#include <utility>

#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

uint32_t loader_version(PFN_vkGetInstanceProcAddr loader) {
  const auto query =
      reinterpret_cast<PFN_vkEnumerateInstanceVersion>(loader(VK_NULL_HANDLE, "vkEnumerateInstanceVersion"));
  uint32_t version = VK_API_VERSION_1_0;
  if (query != nullptr) check(query(&version), "vkEnumerateInstanceVersion");
  return version;
}

bool has_layer(const EntryPoints<VkInstance>& loader, std::string_view name) {
  const auto layers = enumerate<VkLayerProperties>("vkEnumerateInstanceLayerProperties",
                                                   ANYGEMM_FIND(loader, vkEnumerateInstanceLayerProperties));
  return std::ranges::any_of(layers, [&](const VkLayerProperties& layer) {
    return name == static_cast<const char*>(layer.layerName);
  });
}

bool has_extension(const EntryPoints<VkInstance>& loader, std::string_view name) {
  const auto list = ANYGEMM_FIND(loader, vkEnumerateInstanceExtensionProperties);
  const auto extensions = enumerate<VkExtensionProperties>(
      "vkEnumerateInstanceExtensionProperties",
      [&](uint32_t* count, VkExtensionProperties* items) { return list(nullptr, count, items); });
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties& extension) {
    return name == static_cast<const char*>(extension.extensionName);
  });
}

}  // namespace

Instance::Instance(InstanceOptions options) : options_(std::move(options)) {
  if (options_.get_instance_proc_addr == nullptr) options_.get_instance_proc_addr = system_loader();
  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = on_message,
      .pUserData = this};
  create(messenger);
  const EntryPoints<VkInstance> instance(options_.get_instance_proc_addr, handle_);
  destroy_instance_ = ANYGEMM_FIND(instance, vkDestroyInstance);
  if (!validates_) return;
  try {
    destroy_messenger_ = ANYGEMM_FIND(instance, vkDestroyDebugUtilsMessengerEXT);
    check(ANYGEMM_FIND(instance, vkCreateDebugUtilsMessengerEXT)(handle_, &messenger, nullptr, &messenger_),
          "vkCreateDebugUtilsMessengerEXT");
  } catch (...) {
    destroy_instance_(handle_, nullptr);
    throw;
  }
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE) destroy_messenger_(handle_, messenger_, nullptr);
  destroy_instance_(handle_, nullptr);
}

void Instance::create(const VkDebugUtilsMessengerCreateInfoEXT& messenger) {
  const EntryPoints<VkInstance> loader(options_.get_instance_proc_addr, VK_NULL_HANDLE);
  api_version_ = std::min(loader_version(options_.get_instance_proc_addr), VK_API_VERSION_1_3);
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "anygemm", .apiVersion = api_version_};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  // Without this the loader hides MoltenVK.
  if (has_extension(loader, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  validates_ = options_.validation != Validation::off && has_layer(loader, kValidationLayer);
  if (validates_) {
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    info.pNext = &messenger;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kValidationLayer;
  } else if (options_.validation == Validation::required) {
    throw Error(Failure::unsupported, std::string(kValidationLayer) + " is not installed");
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  check(ANYGEMM_FIND(loader, vkCreateInstance)(&info, nullptr, &handle_), "vkCreateInstance");
}

std::vector<PhysicalDevice> Instance::physical_devices() const {
  const EntryPoints<VkInstance> instance(options_.get_instance_proc_addr, handle_);
  const auto list = ANYGEMM_FIND(instance, vkEnumeratePhysicalDevices);
  const auto query = [&](uint32_t* count, VkPhysicalDevice* items) {
    // This is how the loader says that it has drivers, but none of them found its hardware.
    const VkResult result = list(handle_, count, items);
    if (result != VK_ERROR_INITIALIZATION_FAILED) return result;
    *count = 0;
    return VK_SUCCESS;
  };
  const auto handles = enumerate<VkPhysicalDevice>("vkEnumeratePhysicalDevices", query);
  std::vector<PhysicalDevice> devices;
  devices.reserve(handles.size());
  for (VkPhysicalDevice handle : handles) {
    devices.push_back({.get_instance_proc_addr = options_.get_instance_proc_addr,
                       .instance = handle_,
                       .handle = handle,
                       .instance_api_version = api_version_});
  }
  return devices;
}

void Instance::log(Severity severity, std::string_view message) const noexcept {
  try {
    if (options_.log) options_.log(severity, message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): it would unwind through the driver or a destructor.
  }
}

VkBool32 Instance::on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* self) {
  auto& instance = *static_cast<Instance*>(self);
  const bool is_error = severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
  if (is_error) ++instance.validation_errors_;
  instance.log(is_error ? Severity::error : Severity::warning,
               data->pMessage != nullptr ? data->pMessage : "");
  return VK_FALSE;
}

}  // namespace anygemm::host
