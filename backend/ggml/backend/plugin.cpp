// The entry point, and the list of devices.
#include <anygemm.hpp>

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "backend/ggml/backend/compatibility.h"
#include "backend/ggml/backend/device_entry.h"
#include "backend/ggml/backend/log.h"
#include "host/core/environment.h"
#include "host/core/text.h"

namespace anygemm::plugin {
namespace {

// As in the library, a number of three digits or more is a model's, not an index.
bool is_named(const anygemm_device_info& device, const std::string& wanted) {
  if (const auto index = host::number_in<uint32_t>(wanted); index && wanted.size() <= 2)
    return index == device.index;
  const std::string name = host::ascii_lower_case(static_cast<const char*>(device.name));
  return name.find(host::ascii_lower_case(wanted)) != std::string::npos;
}

// Those of ANYGEMM_DEVICES, in its order. Otherwise every GPU. llama.cpp would move its layers to a software
// driver too, which is far slower than its own CPU backend.
std::vector<anygemm_device_info> chosen_devices() {
  std::vector<anygemm_device_info> usable = list_devices();
  std::erase_if(usable, [](const anygemm_device_info& device) { return device.unusable[0] != '\0'; });
  const std::string list = host::environment_variable("ANYGEMM_DEVICES");
  std::vector<std::string_view> names = host::parts_of(list, ",");
  std::erase(names, "");
  if (names.empty()) {
    const auto is_software = [](const anygemm_device_info& device) {
      return device.kind == ANYGEMM_DEVICE_SOFTWARE;
    };
    if (std::erase_if(usable, is_software) != 0 && usable.empty())
      log(GGML_LOG_LEVEL_WARN,
          "there is no usable GPU. A software driver is offered only if ANYGEMM_DEVICES names it");
    std::stable_partition(usable.begin(), usable.end(), [](const anygemm_device_info& device) {
      return device.kind == ANYGEMM_DEVICE_DISCRETE;
    });
    return usable;
  }
  std::vector<anygemm_device_info> chosen;
  for (const std::string_view given : names) {
    const std::string name(given);
    const auto found =
        std::ranges::find_if(usable, [&](const auto& device) { return is_named(device, name); });
    if (found == usable.end()) {
      const std::string message =
          "ANYGEMM_DEVICES names '" + name +
          "', which is not a usable device or is named twice; `anygemm devices` lists them";
      throw Error(ANYGEMM_INVALID_ARGUMENT, message.c_str());
    }
    chosen.push_back(*found);
    usable.erase(found);
  }
  return chosen;
}

struct Registry {
  Registry() {
    table.api_version = GGML_BACKEND_API_VERSION;
    table.iface.get_name = [](ggml_backend_reg_t) { return "anygemm"; };
    table.iface.get_device_count = [](ggml_backend_reg_t) { return instance().entries.size(); };
    table.iface.get_device = [](ggml_backend_reg_t, size_t index) {
      return index < instance().entries.size() ? &instance().entries[index].device : nullptr;
    };
    for (const anygemm_device_info& device : chosen_devices())
      entries.emplace_back(device, entries.size(), &table);
  }

  static Registry& instance() {
    // Never destroyed: at exit the driver may be gone already, or ggml's users may not have finished.
    static auto* const registry = new Registry;
    return *registry;
  }

  // Its context stays null. ggml does not show the size of this table, so a longer one would take that for a
  // call.
  ggml_backend_reg table{};
  std::deque<DeviceEntry> entries;
};

bool is_compatible(const void* caller) {
  const std::string other = ggml_mismatch(caller);
  if (other.empty()) return true;
#if defined(_WIN32)
  const std::string remedy =
      "Build it with -DANYGEMM_LLAMA_CPP=<the llama.cpp that the program was built from>";
#else
  const std::string remedy =
      "Run `anygemm-plugin PROGRAM` to build one for it. In a checkout of anygemm, configure with "
      "-DANYGEMM_LLAMA_CPP=<the llama.cpp that the program was built from> instead";
#endif
  log(GGML_LOG_LEVEL_ERROR,
      "this plugin was built for " + expected_ggml() + ", and the program has " + other + ". " + remedy);
  return false;
}

}  // namespace
}  // namespace anygemm::plugin

#if defined(_WIN32)
#define ANYGEMM_PLUGIN_API __declspec(dllexport)
#define ANYGEMM_CALLER nullptr
#else
#define ANYGEMM_PLUGIN_API __attribute__((visibility("default")))
#define ANYGEMM_CALLER __builtin_return_address(0)
#endif

// For anygemm-plugin, which must work on a machine with no Vulkan driver too.
extern "C" ANYGEMM_PLUGIN_API bool anygemm_ggml_is_compatible() {
  return anygemm::plugin::is_compatible(nullptr);
}

extern "C" ANYGEMM_PLUGIN_API ggml_backend_reg_t ggml_backend_init() {
  try {
    return anygemm::plugin::is_compatible(ANYGEMM_CALLER) ? &anygemm::plugin::Registry::instance().table
                                                          : nullptr;
  } catch (const std::exception& error) {
    anygemm::plugin::log(GGML_LOG_LEVEL_ERROR, error.what());
    return nullptr;
  }
}
