// Stands between the library and the Vulkan loader, so that a test can replace any call. There is one Shim at
// a time, and it outlives its users.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "host/embedded/vulkan.h"
#include "host/managed/options.h"

namespace anygemm::test {

class Shim {
 public:
  Shim();
  ~Shim();
  Shim(const Shim&) = delete;
  Shim& operator=(const Shim&) = delete;

  static PFN_vkGetInstanceProcAddr entry_point();
  // device_options(), through the shim.
  static host::DeviceOptions options();

  // From the next look-up of `name`, its calls go to replacement(real function, arguments...).
  template <typename Function, typename Replacement>
  void replace(const char* name, Replacement replacement) {
    using Stub = Trampoline<Function, Replacement>;
    Stub::replacement.emplace(std::move(replacement));
    hooks_[name] = {reinterpret_cast<PFN_vkVoidFunction>(&Stub::call), &Stub::real};
  }

  [[nodiscard]] std::set<std::string> names_looked_up();

 private:
  // Every lambda has a type of its own, and so gets its own instance.
  template <typename Function, typename Replacement>
  struct Trampoline;
  template <typename Result, typename... Arguments, typename Replacement>
  struct Trampoline<Result(VKAPI_PTR*)(Arguments...), Replacement> {
    static VKAPI_ATTR Result VKAPI_CALL call(Arguments... arguments) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): replace() sets it before it hands this out.
      return (*replacement)(reinterpret_cast<Result(VKAPI_PTR*)(Arguments...)>(real), arguments...);
    }
    static inline std::optional<Replacement> replacement;
    static inline PFN_vkVoidFunction real = nullptr;
  };

  struct Hook {
    PFN_vkVoidFunction stub = nullptr;
    PFN_vkVoidFunction* real = nullptr;
  };

  static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_instance(VkInstance instance, const char* name);
  static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_device(VkDevice device, const char* name);
  PFN_vkVoidFunction intercept(const char* name, PFN_vkVoidFunction real);

  std::mutex mutex_;
  std::map<std::string, Hook, std::less<>> hooks_;
  std::set<std::string> names_;
  PFN_vkVoidFunction get_device_proc_addr_ = nullptr;
};

#define ANYGEMM_REPLACE(shim, name, ...) (shim).replace<PFN_##name>(#name, __VA_ARGS__)

}  // namespace anygemm::test
