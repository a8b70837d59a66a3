#include "host/tools/telemetry/sysfs.h"

#include <array>
#include <initializer_list>
#include <set>
#include <utility>

#include "host/tools/telemetry/sysfs_files.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;
using namespace sysfs;

constexpr double kMilli = 1e3;
constexpr double kMicro = 1e6;
constexpr const char* kPackage = "the processor's package";

// A part of the name of a reason's file in i915 and xe, and the words for it. NVML's are the same.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kThrottleReasons{
    {{"pl1", "power cap"},
     {"pl2", "power cap"},
     {"thermal", "heat"},
     {"ratl", "heat"},
     {"prochot", "hardware slowdown"},
     {"pl4", "current limit"},
     {"tdc", "current limit"},
     {"iccmax", "current limit"},
     {"fastvmode", "current limit"}}};

fs::path first_present(std::initializer_list<fs::path> files) {
  const auto* found = std::ranges::find_if(files, is_present);
  return found != files.end() ? *found : fs::path();
}

bool holds_id(const fs::path& file, uint32_t id) {
  uint32_t value = 0;
  return std::ifstream(file) >> std::hex >> value && value == id;
}

fs::path device_of(const fs::path& member) {
  std::error_code error;
  return fs::canonical(member / "device", error);
}

// Intel's integrated GPUs have no hwmon folder, and are found by their DRM card.
fs::path find_device(const fs::path& hwmon_root, const PciIdentity& identity) {
  std::set<fs::path> matches;
  for (const auto& members : {entries_of(hwmon_root), entries_of(hwmon_root / "../drm", "card")}) {
    for (const fs::path& member : members) {
      const fs::path device = device_of(member);
      const bool is_match = !identity.address.empty() ? device.filename() == identity.address
                                                      : holds_id(device / "vendor", identity.vendor_id) &&
                                                            holds_id(device / "device", identity.device_id);
      if (!device.empty() && is_match) matches.insert(device);
    }
  }
  return matches.size() == 1 ? *matches.begin() : fs::path();
}

// Beside the whole card's folder, i915 may have one for each tile, named as "i915_gt0" is.
fs::path find_hwmon(const fs::path& hwmon_root, const fs::path& device) {
  for (const fs::path& folder : entries_of(hwmon_root)) {
    if (device_of(folder) == device && line_in(folder / "name").find("_gt") == std::string::npos)
      return folder;
  }
  return {};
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

SysfsSensors::SysfsSensors(const fs::path& hwmon_root, const PciIdentity& device)
    : device_(find_device(hwmon_root, device)) {
  if (!device_.empty()) {
    // The first GT of the first tile computes. A second one is for video, and has a clock of its own.
    const fs::path xe = device_ / "tile0/gt0/freq0";
    const std::vector<fs::path> cards = entries_of(device_ / "drm", "card");
    const fs::path card = cards.empty() ? device_ / "drm/card0" : cards.front();
    clock_ = first_present({xe / "act_freq", card / "gt/gt0/rps_act_freq_mhz", card / "gt_act_freq_mhz"});
    throttle_status_ = first_present({xe / "throttle/status", card / "gt/gt0/throttle_reason_status"});
    hwmon_ = find_hwmon(hwmon_root, device_);
    if (!hwmon_.empty()) find_own_sensors(device.is_integrated);
  }
  if (device.is_integrated && !has_power_ && energy_.empty()) find_package_power(hwmon_root / "../powercap");
  if (device.is_integrated && temperature_.empty()) find_package_temperature(hwmon_root);
  if (!hwmon_.empty()) {
    source_.name = "hwmon";
  } else if (!clock_.empty() || !energy_.empty() || !temperature_.empty()) {
    source_.name = "sysfs";
  }
}

void SysfsSensors::find_own_sensors(bool is_integrated) {
  has_power_ = !first_present({hwmon_ / "power1_average", hwmon_ / "power1_input"}).empty();
  if (has_power_ && is_integrated) source_.power_of = std::string(kPackage) + " with its CPU";
  // xe's first counter is the card's, and its second the chip's. Some cards have only the second.
  energy_ = first_present({hwmon_ / "energy1_input", hwmon_ / "energy2_input"});
  if (!energy_.empty() && energy_.filename() == "energy2_input") source_.power_of = "the GPU's chip";
  // The first is amdgpu's edge, or i915's only one. xe begins at the second, with its chip.
  temperature_ = first_present({hwmon_ / "temp1_input", hwmon_ / "temp2_input"});
  hotspot_ = temperature_labelled(hwmon_, "junction");
  if (!hotspot_.empty() && temperature_ == hotspot_) source_.temperature_of = "the GPU's hottest spot";
  memory_temperature_ =
      first_present({temperature_labelled(hwmon_, "mem"), temperature_labelled(hwmon_, "vram")});
  if (is_present(hwmon_ / "freq1_input")) {
    clock_ = hwmon_ / "freq1_input";
    clock_units_ = kMicro;
  }
}

// RAPL's uncore domain is the GPU, on the processors that have one.
void SysfsSensors::find_package_power(const fs::path& powercap) {
  const std::vector<fs::path> zones = entries_of(powercap, "intel-rapl:");
  for (const auto& [name, whose] : {std::pair<std::string, std::string>{"uncore", "RAPL's uncore domain"},
                                    {"package-0", std::string(kPackage) + " with its CPU"}}) {
    const auto zone =
        std::ranges::find(zones, name, [](const fs::path& one) { return line_in(one / "name"); });
    if (zone == zones.end()) continue;
    if (!value_in(*zone / "energy_uj")) {
      source_.notes.push_back("There is no reading of power, because powercap/" + zone->filename().string() +
                              "/energy_uj cannot be read. Linux usually lets only root read it.");
      return;
    }
    energy_ = *zone / "energy_uj";
    wrapping_joules_ = value_in(*zone / "max_energy_range_uj", kMicro);
    source_.power_of = whose;
    return;
  }
}

void SysfsSensors::find_package_temperature(const fs::path& hwmon_root) {
  for (const fs::path& folder : entries_of(hwmon_root)) {
    if (temperature_.empty() && line_in(folder / "name") == "coretemp")
      temperature_ = temperature_labelled(folder, "Package id 0");
  }
  for (const fs::path& zone : entries_of(hwmon_root / "../thermal", "thermal_zone")) {
    if (temperature_.empty() && line_in(zone / "type") == "x86_pkg_temp") temperature_ = zone / "temp";
  }
  if (temperature_.empty()) return;
  source_.temperature_of = kPackage;
  source_.notes.emplace_back(
      "This GPU has no temperature of its own, so the limit applies to the processor's package, which the "
      "CPU "
      "heats too. Many laptops are built to run that at up to 100 C; --max-temperature raises the limit.");
}

std::optional<double> SysfsSensors::watts(double seconds) {
  if (has_power_) {
    // Some kernels show the average on chips that cannot give one.
    const std::optional<double> average = value_in(hwmon_ / "power1_average", kMicro);
    return average ? average : value_in(hwmon_ / "power1_input", kMicro);
  }
  const std::optional<double> joules = value_in(energy_, kMicro);
  const std::optional<double> before = std::exchange(last_joules_, joules);
  const double interval = seconds - std::exchange(last_seconds_, seconds);
  if (!joules || !before || interval <= 0) return std::nullopt;
  if (*joules >= *before) return (*joules - *before) / interval;
  // A counter that falls has wrapped round if it was near its end, and has otherwise been reset.
  constexpr double kMostWatts = 1000;
  const double wrapped = (*joules + wrapping_joules_.value_or(0) - *before) / interval;
  return wrapped >= 0 && wrapped <= kMostWatts ? std::optional(wrapped) : std::nullopt;
}

std::optional<std::string> SysfsSensors::throttling() const {
  const std::optional<double> status = value_in(throttle_status_);
  if (!status) return std::nullopt;
  if (*status == 0) return "";
  std::set<std::string_view> reasons;
  for (const fs::path& file : entries_of(throttle_status_.parent_path())) {
    const std::string name = file.filename().string();
    for (const auto& [part, words] : kThrottleReasons) {
      if (name.find("reason_") != std::string::npos && name.find(part) != std::string::npos &&
          value_in(file).value_or(0) != 0)
        reasons.insert(words);
    }
  }
  std::string text;
  for (const std::string_view reason : reasons) text.append(text.empty() ? "" : ", ").append(reason);
  return text.empty() ? "power or heat" : text;
}

Reading SysfsSensors::read(double seconds) {
  Reading reading{.watts = watts(seconds),
                  .celsius = value_in(temperature_, kMilli),
                  .megahertz = value_in(clock_, clock_units_),
                  .throttling = throttling(),
                  .hotspot_celsius = value_in(hotspot_, kMilli),
                  .memory_celsius = value_in(memory_temperature_, kMilli)};
  if (device_.empty()) return reading;
  reading.busy_percent = value_in(device_ / "gpu_busy_percent");
  read_ecc_counts(device_ / "ras/umc_err_count", reading);
  return reading;
}

}  // namespace anygemm::host
