#include "host/runtime/profile.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <stdexcept>

#include "host/error.h"
#include "host/plan/text.h"
#include "host/plan/tuning.h"
#include "host/runtime/user_files.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;
using std::to_string;

constexpr std::string_view kMagic = "anygemm profile ";
constexpr size_t kMostBytes = 1 << 16;

[[noreturn]] void refuse(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

template <typename Number>
std::optional<Number> number_in_environment(const char* name, std::string_view unit, const char* wanted,
                                            bool (*is_valid)(Number)) {
  const std::string value = environment_variable(name);
  if (value.empty()) return std::nullopt;
  std::string_view text = trimmed(value);
  if (text.ends_with(unit)) text.remove_suffix(unit.size());
  const std::optional<Number> number = number_in<Number>(text);
  if (!number || !is_valid(*number))
    refuse("the environment variable " + std::string(name) + " is '" + value + "', not " + wanted);
  return number;
}

bool is_percent(uint32_t value) { return value >= 1 && value <= 100; }
bool is_duration(double value) { return std::isfinite(value) && value > 0; }

// The lines of "name = value" in a file. Each must be taken once.
class Settings {
 public:
  explicit Settings(std::string_view text) {
    while (!text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size());
      const std::string_view line = trimmed(text.substr(0, std::min(text.find('#'), end)));
      text.remove_prefix(std::min(end + 1, text.size()));
      if (line.empty()) continue;
      const size_t equals = line.find('=');
      if (equals == std::string_view::npos) refuse("is damaged: a line is not 'name = value'");
      if (!values_.emplace(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1))).second)
        refuse("is damaged: it sets a name twice");
    }
  }

  std::string_view take(const std::string& name) {
    const auto node = values_.extract(name);
    if (node.empty()) refuse("is damaged: it lacks " + name);
    return node.mapped();
  }

  template <typename Number>
  Number take_number(const std::string& name) {
    const std::optional<Number> number = number_in<Number>(take(name));
    if (!number) refuse("is damaged: " + name + " is not a number of the right kind");
    return *number;
  }

  void check_all_taken() const {
    if (!values_.empty()) refuse("is damaged: it sets a name that no profile has");
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

}  // namespace

void validate(const Profile& profile) {
  if (!is_percent(profile.load_percent))
    refuse("load_percent is " + to_string(profile.load_percent) + "; it must be from 1 to 100");
  if (!is_duration(profile.submission_seconds)) refuse("submission_seconds must be a positive number");
}

Profile strictest(const Profile& x, const Profile& y) {
  const auto [low, high] = std::minmax(x.max_batch, y.max_batch);
  return {.load_percent = std::min(x.load_percent, y.load_percent),
          .submission_seconds = std::min(x.submission_seconds, y.submission_seconds),
          .max_batch = low != 0 ? low : high};
}

Profile lowered_by_environment(Profile profile) {
  Profile asked = profile;
  if (const auto percent =
          number_in_environment("ANYGEMM_LOAD_LIMIT", "%", "a whole percentage from 1 to 100", is_percent)) {
    asked.load_percent = *percent;
  }
  if (const auto milliseconds =
          number_in_environment<double>("ANYGEMM_TIME_BUDGET_MS", "ms", "a positive number of milliseconds",
                                        [](double value) { return is_duration(value / 1e3); })) {
    asked.submission_seconds = *milliseconds / 1e3;
  }
  if (const auto columns = number_in_environment<uint64_t>("ANYGEMM_MAX_BATCH", "", "a whole number",
                                                           [](uint64_t) { return true; })) {
    asked.max_batch = *columns;
  }
  return strictest(profile, asked);
}

// The device comes last, so that a file that was cut short never passes for one with other limits.
std::string format_profile(const Profile& profile, const DeviceFacts& device) {
  validate(profile);
  return std::string(kMagic) + to_string(kProfileFormatVersion) + "\n" +  //
         "# Limits for " + on_one_line(device.name + " (" + device.driver_info + ")") + ".\n" +
         "# Delete this file to lift them. A max_batch of 0 is no limit.\n" +
         "load_percent = " + to_string(profile.load_percent) + "\n" +
         "submission_seconds = " + number_text(profile.submission_seconds) + "\n" +
         "max_batch = " + to_string(profile.max_batch) + "\n" +  //
         "device = " + identity_of(device) + "\n";
}

Profile parse_profile(std::string_view text, const DeviceFacts& device) {
  text = without_byte_order_mark(text);
  if (!text.starts_with(kMagic)) refuse("is not one of anygemm's");
  const std::string_view heading = text.substr(0, text.find('\n'));
  if (number_in<uint32_t>(heading.substr(kMagic.size())) != kProfileFormatVersion)
    refuse("has another format version");

  Settings settings(text.substr(heading.size()));
  if (settings.take("device") != identity_of(device)) refuse("belongs to another device or driver");
  const Profile profile{.load_percent = settings.take_number<uint32_t>("load_percent"),
                        .submission_seconds = settings.take_number<double>("submission_seconds"),
                        .max_batch = settings.take_number<uint64_t>("max_batch")};
  settings.check_all_taken();
  try {
    validate(profile);
  } catch (const Error& error) {
    refuse(std::string("is damaged: ") + error.what());
  }
  return profile;
}

fs::path profile_path(const DeviceFacts& device, const fs::path& directory) {
  const fs::path folder = directory.empty() ? default_config_directory() : directory;
  return folder.empty() ? folder : folder / ("profile-" + identity_of(device) + ".txt");
}

std::optional<Profile> load_profile(const fs::path& path, const DeviceFacts& device, const Log& log) {
  std::error_code error;
  if (!fs::exists(path, error)) return std::nullopt;
  try {
    return parse_profile(read_small_file(path, kMostBytes), device);
  } catch (const Error& fault) {
    if (log)
      log(Severity::warning, "the profile " + path_text(path) + " " + fault.what() + ", and is ignored");
    return std::nullopt;
  }
}

void save_profile(const fs::path& path, const Profile& profile, const DeviceFacts& device) {
  if (path.empty()) throw std::runtime_error("there is no folder for the profile: set XDG_CONFIG_HOME");
  const std::string text = format_profile(profile, device);
  if (const std::error_code error =
          replace_file(path, {std::as_bytes(std::span(text))}, Durability::synced)) {
    throw std::runtime_error("the profile " + path_text(path) + " cannot be written (" + error.message() +
                             ")");
  }
}

bool remove_profile(const fs::path& path) {
  std::error_code error;
  const bool existed = !path.empty() && fs::remove(path, error);
  if (error) {
    throw std::runtime_error("the profile " + path_text(path) + " cannot be removed (" + error.message() +
                             ")");
  }
  return existed;
}

}  // namespace anygemm::host
