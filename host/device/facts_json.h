// Saves and loads DeviceFacts as JSON, so that plans can be made for a GPU that is not present.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/facts.h"

namespace anygemm::host {

// A saved description of a device: an object with "format_version" and one member for each field of
// DeviceFacts. A reader ignores members that it doesn't know, and gives an absent one the baseline device's
// value, so fields can be added without a new version.
nlohmann::json facts_to_json(const DeviceFacts& facts);
std::string facts_text(const DeviceFacts& facts);

// All throw invalid_argument, naming the member at fault, for a description that no device could give.
DeviceFacts facts_from_json(const nlohmann::json& description);
DeviceFacts facts_from_text(std::string_view text);
// A file holds one description, or one as the "facts" of each of its "devices", as `anygemm devices --json`
// and the report of `anygemm conform` do. The second refuses a file with several.
std::vector<DeviceFacts> load_all_facts(const std::filesystem::path& file);
DeviceFacts load_facts(const std::filesystem::path& file);

}  // namespace anygemm::host
