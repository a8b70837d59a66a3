// Reads and writes the user's limits on a device's load: its profile file, and the environment variables.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "host/device/facts.h"
#include "host/managed/options.h"

namespace anygemm::host {

// The limits under which a device is driven. None changes a bit of any result. A device's stored profile is
// the limits that held in a soak test, and the managed layer obeys it.
struct Profile {
  uint32_t load_percent = 100;      // From 1 to 100.
  double submission_seconds = 0.1;  // The time budget of one submission.
  uint64_t max_batch = 0;           // See PlanOptions::max_batch. Zero: none.

  bool operator==(const Profile&) const = default;
};

// The values of the settings that a profile leaves out.
inline constexpr Profile kNoLimits{.submission_seconds = std::numeric_limits<double>::max()};

// Throws an Error that names the field at fault.
void validate(const Profile& profile);
// The lower of each limit.
Profile strictest(const Profile& x, const Profile& y);

// `profile`, lowered to ANYGEMM_LOAD_LIMIT (percent), ANYGEMM_TIME_BUDGET_MS and ANYGEMM_MAX_BATCH where
// those are set. Throws for a value that makes no sense: to ignore it would drive the device harder than
// was meant.
Profile lowered_by_environment(Profile profile);

// The file's text. Its first line holds the format's version.
inline constexpr uint32_t kProfileFormatVersion = 1;
std::string format_profile(const Profile& profile, const DeviceFacts& device);
// Throws an Error such as "line 4: ...".
Profile parse_profile(std::string_view text, const DeviceFacts& device);

// There is one file for each model of device and driver. It outlasts driver updates, as a weak power supply
// does. An empty `directory` means default_config_directory(); if there is none, the result is empty.
std::filesystem::path profile_path(const DeviceFacts& device, const std::filesystem::path& directory = {});

// Empty if there is no file. Throws an Error that names the file for one that cannot be read or understood,
// since to go on without it would lift its limits.
std::optional<Profile> load_profile(const std::filesystem::path& path, const DeviceFacts& device);
// Writes the file whole or not at all, and through to the disk. Throws std::runtime_error on failure.
void save_profile(const std::filesystem::path& path, const Profile& profile, const DeviceFacts& device);

}  // namespace anygemm::host
