// Reads the small text files of Linux's sysfs. None of these functions throws.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace anygemm::host::sysfs {

// Sorted by name.
inline std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                                     std::string_view prefix = "") {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

inline bool is_present(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::exists(file, error);
}

inline std::string line_in(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

// Empty if it cannot be read. A driver fails the read while its GPU sleeps.
inline std::optional<double> value_in(const std::filesystem::path& file, double units_in_one = 1) {
  if (double value = 0; std::ifstream(file) >> value) return value / units_in_one;
  return std::nullopt;
}

// The input of the temperature with this label in a hwmon folder; empty if there is none.
inline std::filesystem::path temperature_labelled(const std::filesystem::path& hwmon,
                                                  std::string_view label) {
  constexpr std::string_view kLabel = "_label";
  for (const std::filesystem::path& file : entries_of(hwmon, "temp")) {
    const std::string name = file.filename().string();
    if (name.ends_with(kLabel) && line_in(file) == label)
      return hwmon / (name.substr(0, name.size() - kLabel.size()) + "_input");
  }
  return {};
}

}  // namespace anygemm::host::sysfs
