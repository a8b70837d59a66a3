#include "host/managed/user_files/profile.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <stdexcept>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/text.h"
#include "host/core/typed_text.h"
#include "host/ops/tuning/table.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;
using std::to_string;

constexpr std::string_view kMagic = "anygemm profile ";
constexpr std::string_view kFirstComment = "# Limits for ";
constexpr size_t kMostBytes = 1 << 16;

[[noreturn]] void refuse(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

// Takes a profile's lines in turn.
class ProfileReader {
 public:
  explicit ProfileReader(const DeviceFacts& device) : identity_(identity_of(device)) {}

  void read(std::string_view typed, size_t number) {
    typed = trimmed(typed.substr(0, typed.find('#')));
    const std::string line = normalized(typed);
    if (line.empty() || line.starts_with(';') || line.starts_with("//")) return;
    if (line.starts_with(kMagic)) {
      const std::string version = to_string(kProfileFormatVersion);
      if (const std::string given = line.substr(kMagic.size()); given != version)
        refuse_value("the format version", given, version + ", which this release reads");
      return;
    }
    const size_t equals = typed.find_first_of("=:");
    if (equals == std::string_view::npos) refuse_value("the line", typed, "'name = value'");
    std::string name = normalized(typed.substr(0, equals));
    std::ranges::replace_if(
        name, [](char letter) { return letter == '-' || letter == ' '; }, '_');
    const Profile before = profile_;
    set(name, trimmed(typed.substr(equals + 1)));
    if (const auto [first, is_new] = lines_.emplace(name, number); !is_new && profile_ != before)
      refuse(name + " has another value on line " + to_string(first->second));
  }

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] bool has_settings() const { return !lines_.empty(); }
  [[nodiscard]] bool names_device() const { return lines_.contains("device"); }

 private:
  void set(const std::string& name, std::string_view value) {
    if (name == "load_percent") {
      profile_.load_percent = parse_load_percent(name, value);
    } else if (name == "submission_seconds") {
      profile_.submission_seconds = parse_budget(name, value, "s");
    } else if (name == "max_batch") {
      profile_.max_batch = parse_max_batch(name, value);
    } else if (name != "device") {
      refuse_value("the name", name, "load_percent, submission_seconds, max_batch or device");
    } else if (normalized(value) != identity_) {
      refuse_value(name, value, identity_ + ", which this device and driver are");
    }
  }

  std::string identity_;
  Profile profile_ = kNoLimits;
  std::map<std::string, size_t> lines_;  // Where each name was first set.
};

// Throws where a profile may be there but out of reach: behind a link to a disk that is not mounted, or in a
// folder of ours that is locked. A folder further up that is locked is another user's home.
bool is_present(const fs::path& path) {
  std::error_code error;
  fs::path nearest = path;
  while (nearest.has_relative_path() && !fs::exists(fs::symlink_status(nearest, error)))
    nearest = nearest.parent_path();
  if (fs::is_symlink(nearest, error) && !fs::exists(nearest, error))
    refuse("cannot be read (" + path_text(nearest) + " is a broken link)");
  if (nearest == path.parent_path() && !fs::status_known(fs::symlink_status(path, error)))
    refuse("cannot be read (" + error.message() + ")");
  return nearest == path;
}

}  // namespace

void validate(const Profile& profile) {
  if (profile.load_percent < 1 || profile.load_percent > 100)
    refuse("load_percent is " + to_string(profile.load_percent) + "; it must be from 1 to 100");
  if (!std::isfinite(profile.submission_seconds) || profile.submission_seconds <= 0)
    refuse("submission_seconds must be a positive number");
}

Profile strictest(const Profile& x, const Profile& y) {
  const auto [low, high] = std::minmax(x.max_batch, y.max_batch);
  return {.load_percent = std::min(x.load_percent, y.load_percent),
          .submission_seconds = std::min(x.submission_seconds, y.submission_seconds),
          .max_batch = low != 0 ? low : high};
}

Profile lowered_by_environment(Profile profile) {
  Profile asked = kNoLimits;
  const auto read = [](const char* variable, auto& limit, const auto& parse, auto... unit) {
    const std::string value = environment_variable(variable);
    if (!normalized(value).empty())
      limit = parse("the environment variable " + std::string(variable), value, unit...);
  };
  read("ANYGEMM_LOAD_LIMIT", asked.load_percent, parse_load_percent);
  read("ANYGEMM_TIME_BUDGET_MS", asked.submission_seconds, parse_budget, "ms");
  read("ANYGEMM_MAX_BATCH", asked.max_batch, parse_max_batch);
  return strictest(profile, asked);
}

// The device comes last, so that parse_profile can tell that the file was cut short.
std::string format_profile(const Profile& profile, const DeviceFacts& device) {
  validate(profile);
  return std::string(kMagic) + to_string(kProfileFormatVersion) + "\n" +  //
         std::string(kFirstComment) + on_one_line(device.name + " (" + device.driver_info + ")") + ".\n" +
         "# Delete this file to lift them. A max_batch of 0 is no limit.\n" +
         "load_percent = " + to_string(profile.load_percent) + "\n" +
         "submission_seconds = " + number_text(profile.submission_seconds) + "\n" +
         "max_batch = " + to_string(profile.max_batch) + "\n" +  //
         "device = " + identity_of(device) + "\n";
}

Profile parse_profile(std::string_view text, const DeviceFacts& device) {
  ProfileReader reader(device);
  size_t number = 0;
  try {
    for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
      ++number;
      const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
      rest.remove_prefix(line.size());
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
      if (line.find('\0') != std::string_view::npos)
        refuse("it has zero bytes, as a file in UTF-16 or a damaged one does; a profile is saved as UTF-8");
      reader.read(line, number);
    }
    if (!reader.has_settings()) refuse("the file ends before any setting");
    if (text.find(kFirstComment) != std::string_view::npos && !reader.names_device() && !text.ends_with('\n'))
      refuse("the file ends within this line, and lacks the device line that follows the limits");
  } catch (const Error& error) {
    refuse("line " + to_string(std::max<size_t>(number, 1)) + ": " + error.what());
  }
  return reader.profile();
}

fs::path profile_path(const DeviceFacts& device, const fs::path& directory) {
  const fs::path folder = directory.empty() ? default_config_directory() : directory;
  return folder.empty() ? folder : folder / ("profile-" + identity_of(device) + ".txt");
}

std::optional<Profile> load_profile(const fs::path& path, const DeviceFacts& device) {
  const char* separator = " ";
  try {
    if (path.empty() || !is_present(path)) return std::nullopt;
    const std::string text = read_small_file(path, kMostBytes);
    separator = ", ";
    return parse_profile(text, device);
  } catch (const Error& fault) {
    refuse("the profile " + path_text(path) + separator + fault.what() +
           ". Correct it, or delete it to lift its limits");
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

}  // namespace anygemm::host
