#include "host/tools/telemetry/hwmon.h"

#include <fstream>
#include <initializer_list>
#include <system_error>
#include <utility>
#include <vector>

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

// The number in the first file that can be read. A driver fails the read while its GPU sleeps.
std::optional<double> first_reading(std::initializer_list<fs::path> files, double units_in_one = 1) {
  for (const fs::path& file : files) {
    if (double value = 0; std::ifstream(file) >> value) return value / units_in_one;
  }
  return std::nullopt;
}

bool holds_id(const fs::path& file, uint32_t id) {
  uint32_t value = 0;
  return std::ifstream(file) >> std::hex >> value && value == id;
}

bool belongs_to(const fs::path& folder, const PciIdentity& device) {
  std::error_code error;
  if (!device.address.empty()) return fs::canonical(folder / "device", error).filename() == device.address;
  return holds_id(folder / "device/vendor", device.vendor_id) &&
         holds_id(folder / "device/device", device.device_id);
}

// amdgpu writes the lines "ue: N" and "ce: N".
void read_ecc_counts(const fs::path& file, Reading& reading) {
  std::ifstream lines(file);
  std::string label;
  for (uint64_t count = 0; lines >> label >> count;) {
    if (label == "ue:") reading.uncorrected_errors = count;
    if (label == "ce:") reading.corrected_errors = count;
  }
}

}  // namespace

Hwmon::Hwmon(const fs::path& root, const PciIdentity& device) {
  std::vector<fs::path> folders = entries_of(root);
  std::erase_if(folders, [&](const fs::path& folder) { return !belongs_to(folder, device); });
  if (folders.size() != 1) return;
  folder_ = folders.front();
  card_ = folder_ / "device/drm/card0";
  for (const fs::path& entry : entries_of(folder_ / "device/drm")) {
    if (entry.filename().string().starts_with("card")) card_ = entry;
  }
}

std::optional<double> Hwmon::watts(double seconds) {
  if (const auto power = first_reading({folder_ / "power1_average", folder_ / "power1_input"}, 1e6))
    return power;
  const std::optional<double> joules =
      first_reading({folder_ / "energy1_input", folder_ / "energy2_input"}, 1e6);
  const std::optional<double> before = std::exchange(last_joules_, joules);
  const double interval = seconds - std::exchange(last_seconds_, seconds);
  if (!joules || !before || *joules < *before || interval <= 0) return std::nullopt;
  return (*joules - *before) / interval;
}

Reading Hwmon::read(double seconds) {
  Reading reading;
  if (!found()) return reading;
  const fs::path xe_clock = folder_ / "device/tile0/gt0/freq0";
  reading.watts = watts(seconds);
  // amdgpu's second sensor is its hottest spot, which is meant to reach 110 degrees. xe has no first one.
  reading.celsius = first_reading({folder_ / "temp1_input", folder_ / "temp2_input"}, 1e3);
  reading.megahertz = first_reading({folder_ / "freq1_input"}, 1e6);
  if (!reading.megahertz)
    reading.megahertz = first_reading({xe_clock / "act_freq", card_ / "gt_act_freq_mhz"});
  if (const auto held =
          first_reading({xe_clock / "throttle/status", card_ / "gt/gt0/throttle_reason_status"})) {
    reading.throttling = *held != 0 ? "power or heat" : "";
  }
  read_ecc_counts(folder_ / "device/ras/umc_err_count", reading);
  return reading;
}

}  // namespace anygemm::host
