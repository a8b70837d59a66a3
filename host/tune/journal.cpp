#include "host/tune/journal.h"

#include <cmath>

#include "host/error.h"
#include "host/plan/kernel.h"
#include "host/plan/text.h"
#include "host/plan/tuning.h"
#include "host/runtime/user_files.h"

namespace anygemm::host::tune {
namespace {

constexpr uint64_t kMostJournalBytes = uint64_t{1} << 30U;
constexpr int kTimeDigits = 5;

std::string heading_for(const DeviceFacts& device) {
  return "anygemm tuning journal " + std::to_string(Journal::kFormatVersion) + " " + identity_of(device) +
         "\n";
}

}  // namespace

std::string candidate_key(const ProductShape& shape, std::string_view kernel) {
  return std::string(kernel.substr(0, kernel.find('/'))) + " on " + kind_of(shape);
}

Journal::Journal(const std::filesystem::path& path, const DeviceFacts& device, bool forgets_times,
                 const Log& log)
    : file_(path) {
  const std::string name = "the journal " + path_text(path);
  const std::string heading = heading_for(device);
  std::string text;
  try {
    text = read_small_file(path, kMostJournalBytes);
  } catch (const Error& error) {
    throw Error(error.failure(), name + " " + error.what());
  }
  if (!text.starts_with(heading) && !heading.starts_with(text)) {
    throw Error(
        Failure::invalid_argument,
        name + " is not one of this device and this version; move it away, or choose another --output");
  }
  // A power-off may leave a part of a line.
  text.resize(text.rfind('\n') + 1);
  file_.truncate(text.size());
  if (text.empty()) file_.append(text = heading);

  std::multiset<std::string> begun;
  std::string versions;
  size_t damaged = 0;
  for (const std::string_view line : parts_of(std::string_view(text).substr(heading.size()), "\n")) {
    if (!line.empty() && !replay(line, begun, versions)) ++damaged;
  }
  if (damaged != 0 && log)
    log(Severity::warning, name + " has " + std::to_string(damaged) + " damaged lines, which are ignored");
  for (const std::string& key : begun) ban(key, "the last run ended while the driver had it");

  const std::string now = ANYGEMM_VERSION_TEXT " " + std::to_string(device.driver_version);
  if (versions == now && !forgets_times) return;
  times_.clear();
  file_.append("start | " + now + "\n");
}

bool Journal::replay(std::string_view line, std::multiset<std::string>& begun, std::string& versions) {
  const std::vector<std::string_view> fields = parts_of(line, "|");
  if (fields.size() < 2) return false;
  const std::string subject(fields[1]);
  if (fields[0] == "start") {
    versions = subject;
    times_.clear();
  } else if (fields[0] == "begin") {
    begun.insert(subject);
  } else if (fields[0] == "end") {
    begun.extract(subject);
  } else if (fields[0] == "ban" && fields.size() > 2) {
    begun.erase(subject);
    bans_.emplace(subject, fields[2]);
  } else if (fields[0] == "time" && fields.size() == 4) {
    const double seconds = number_in<double>(fields[3]).value_or(0);
    if (!std::isfinite(seconds) || seconds <= 0) return false;
    try {
      const std::string kernel = name_of(parse_kernel(fields[2]));
      times_[parse_shape(subject)][kernel] = seconds;
    } catch (const Error&) {
      return false;
    }
  } else {
    return false;
  }
  return true;
}

void Journal::write_each(std::string_view verb, std::span<const std::string> keys) {
  std::string lines;
  for (const std::string& key : keys) lines.append(verb).append(" | ").append(key).append("\n");
  const std::scoped_lock lock(mutex_);
  if (!lines.empty()) file_.append(lines);
}

void Journal::begin(std::span<const std::string> keys) { write_each("begin", keys); }
void Journal::end(std::span<const std::string> keys) { write_each("end", keys); }

void Journal::ban(const std::string& key, std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  bans_.emplace(key, reason);
  file_.append("ban | " + key + " | " + on_one_line(std::string(reason)) + "\n");
}

bool Journal::is_banned(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return bans_.contains(key);
}

std::map<std::string, std::string> Journal::bans() const {
  const std::scoped_lock lock(mutex_);
  return bans_;
}

void Journal::add(const ProductShape& shape, const Times& times) {
  std::vector<std::string> records;
  for (const auto& [kernel, seconds] : times) {
    times_[shape][kernel] = seconds;
    records.push_back(text_of(shape) + " | " + kernel + " | " + number_text(seconds, kTimeDigits));
  }
  write_each("time", records);
}

const Times& Journal::times_of(const ProductShape& shape) const {
  static const Times kNone;
  const auto found = times_.find(shape);
  return found != times_.end() ? found->second : kNone;
}

}  // namespace anygemm::host::tune
