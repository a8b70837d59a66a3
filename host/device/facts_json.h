#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "host/device/facts.h"

namespace anygemm::host {

// A saved description of a device: an object with "format_version" and one member for each field of
// DeviceFacts. A reader ignores members that it doesn't know, and gives an absent one the baseline device's
// value, so fields can be added without a new version.
nlohmann::json facts_to_json(const DeviceFacts& facts);

// Both throw invalid_argument, naming the member at fault, for a description that no device could give.
DeviceFacts facts_from_json(const nlohmann::json& description);
DeviceFacts load_facts(const std::filesystem::path& file);

}  // namespace anygemm::host
