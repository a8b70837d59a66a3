// Loads the device descriptions that are saved among the fixtures.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "host/device/facts_json.h"

namespace anygemm::test {

inline std::filesystem::path saved_devices_folder() {
  return std::filesystem::path(ANYGEMM_FIXTURES_DIR) / "devices";
}

inline host::DeviceFacts saved_device(const std::string& name) {
  return host::load_facts(saved_devices_folder() / (name + ".json"));
}

inline std::vector<std::string> saved_device_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(saved_devices_folder())) {
    names.push_back(file.path().stem().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

inline std::vector<host::DeviceFacts> saved_devices() {
  std::vector<host::DeviceFacts> devices;
  for (const std::string& name : saved_device_names()) devices.push_back(saved_device(name));
  return devices;
}

}  // namespace anygemm::test
