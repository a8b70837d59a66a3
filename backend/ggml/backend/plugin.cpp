// The entry point: the check of ggml's version, and the list of devices.
#include <anygemm.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "backend/ggml/backend/device_entry.h"
#include "backend/ggml/backend/log.h"
#include "host/core/environment.h"
#include "host/core/text.h"

namespace anygemm::plugin {
namespace {

// Empty if the running ggml is the one that the plugin was built for. GGML_BACKEND_API_VERSION does not tell:
// tables grow and operations are renumbered under one number, and also between two releases.
std::string version_mismatch() {
  const std::string_view running = ggml_version();
  if (running.substr(0, running.find_first_of("-+")) != ANYGEMM_GGML_VERSION)
    return "ggml " + std::string(running);
  constexpr std::array<std::pair<ggml_op, std::string_view>, 6> kNames{
      {{GGML_OP_RMS_NORM, "RMS_NORM"},
       {GGML_OP_MUL_MAT, "MUL_MAT"},
       {GGML_OP_ROPE, "ROPE"},
       {GGML_OP_ARGSORT, "ARGSORT"},
       {GGML_OP_FLASH_ATTN_EXT, "FLASH_ATTN_EXT"},
       {GGML_OP_GLU, "GLU"}}};
  for (const auto& [op, name] : kNames) {
    if (name != ggml_op_name(op)) return "a revision of it that numbers its operations otherwise";
  }
  return {};
}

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
    table.context = this;
    table.iface.get_name = [](ggml_backend_reg_t) { return "anygemm"; };
    table.iface.get_device_count = [](ggml_backend_reg_t self) { return of(self).entries.size(); };
    table.iface.get_device = [](ggml_backend_reg_t self, size_t index) {
      return index < of(self).entries.size() ? &of(self).entries[index].device : nullptr;
    };
    for (const anygemm_device_info& device : chosen_devices())
      entries.emplace_back(device, entries.size(), &table);
  }

  static Registry& of(ggml_backend_reg_t self) { return *static_cast<Registry*>(self->context); }

  ggml_backend_reg table{};
  std::deque<DeviceEntry> entries;
};

ggml_backend_reg_t load() {
  if (const std::string other = version_mismatch(); !other.empty()) {
    throw Error(ANYGEMM_UNSUPPORTED,
                ("this plugin was built for ggml " ANYGEMM_GGML_VERSION ", and the program has " + other +
                 ". Rebuild it: configure anygemm with -DANYGEMM_LLAMA_CPP=<the llama.cpp checkout that the "
                 "program was built from>, and build the target ggml-anygemm")
                    .c_str());
  }
  // Never destroyed: at exit the driver may be gone already, or ggml's users may not have finished.
  static auto* const registry = new Registry;
  return &registry->table;
}

}  // namespace
}  // namespace anygemm::plugin

#if defined(_WIN32)
#define ANYGEMM_PLUGIN_API __declspec(dllexport)
#else
#define ANYGEMM_PLUGIN_API __attribute__((visibility("default")))
#endif

extern "C" ANYGEMM_PLUGIN_API ggml_backend_reg_t ggml_backend_init() {
  try {
    return anygemm::plugin::load();
  } catch (const std::exception& error) {
    anygemm::plugin::log(GGML_LOG_LEVEL_ERROR, error.what());
    return nullptr;
  }
}
