#include "tests/runtime/shim.h"

#include "host/managed/vulkan/instance.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

Shim* current = nullptr;

}  // namespace

Shim::Shim() {
  current = this;
  hooks_["vkGetDeviceProcAddr"] = {reinterpret_cast<PFN_vkVoidFunction>(&find_for_device),
                                   &get_device_proc_addr_};
}

Shim::~Shim() { current = nullptr; }

PFN_vkGetInstanceProcAddr Shim::entry_point() { return &find_for_instance; }

host::DeviceOptions Shim::options() {
  host::DeviceOptions options = device_options();
  options.instance.get_instance_proc_addr = entry_point();
  return options;
}

std::set<std::string> Shim::names_looked_up() {
  const std::scoped_lock lock(mutex_);
  return names_;
}

PFN_vkVoidFunction Shim::find_for_instance(VkInstance instance, const char* name) {
  return current->intercept(name, host::system_loader()(instance, name));
}

PFN_vkVoidFunction Shim::find_for_device(VkDevice device, const char* name) {
  return current->intercept(
      name, reinterpret_cast<PFN_vkGetDeviceProcAddr>(current->get_device_proc_addr_)(device, name));
}

PFN_vkVoidFunction Shim::intercept(const char* name, PFN_vkVoidFunction real) {
  const std::scoped_lock lock(mutex_);
  names_.emplace(name);
  const auto hook = hooks_.find(name);
  if (real == nullptr || hook == hooks_.end()) return real;
  // Another thread may be calling through it, so it is written only when it changes.
  if (*hook->second.real != real) *hook->second.real = real;
  return hook->second.stub;
}

}  // namespace anygemm::test
