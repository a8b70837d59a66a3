#include "host/tools/tune/journal.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "host/core/files.h"
#include "host/core/text.h"
#include "host/ops/tuning/table.h"
#include "host/tools/common/command.h"

namespace anygemm::host::tune {
namespace {

constexpr uint64_t kMostJournalBytes = uint64_t{1} << 30U;
constexpr size_t kMostLineBytes = 4096;
constexpr int kTimeDigits = 5;
constexpr std::string_view kHeading = "anygemm tuning journal ";

std::string heading_for(const DeviceFacts& device) {
  return std::string(kHeading) + std::to_string(Journal::kFormatVersion) + " " + identity_of(device);
}

// Removes the lines up to the next that is neither blank nor a comment, and returns that. Empty at the end.
std::string_view take_record(std::string_view& text) {
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    const std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (!line.empty() && !line.starts_with('#')) return line;
  }
  return {};
}

// A power-off may leave a part of the last line, and an editor may leave it whole but without its ending.
// These lines cannot mislead if they are cut short, as a time or a `begin` would.
bool is_safe_unended(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('#') || line.starts_with("end |") ||
         (line.starts_with("ban |") && std::ranges::count(line, '|') > 1);
}

}  // namespace

std::string candidate_key(const AnyShape& shape, std::string_view kernel) {
  return std::string(kernel.substr(0, kernel.find('/'))) + " on " + kind_of(shape);
}

Journal::Journal(const std::filesystem::path& path, const DeviceFacts& device, bool forgets_times,
                 const Log& log)
    : path_(path), file_(path) {
  const std::string name = "the journal " + path_text(path);
  const std::string heading = heading_for(device);
  std::string text;
  try {
    text = read_small_file(path, kMostJournalBytes);
  } catch (const Error& error) {
    throw Error(error.failure(), name + " " + error.what());
  }
  std::string_view records = without_byte_order_mark(text);
  if (heading.starts_with(records)) {
    file_.truncate(0);
    file_.append(heading + "\n");
    records = {};
  } else if (const std::string_view found = take_record(records); found != heading) {
    refuse(name +
           (found.starts_with(kHeading) ? " is not one of this device and this version"
                                        : " is not one of anygemm's, or is not saved as UTF-8") +
           "; move it away, or choose another --output");
  } else if (!text.ends_with('\n')) {
    const std::string_view unended = records.substr(records.rfind('\n') + 1);
    if (unended.empty() || is_safe_unended(unended)) {
      file_.append("\n");
    } else {
      file_.truncate(text.size() - unended.size());
      records.remove_suffix(unended.size());
    }
  }

  std::multiset<std::string> begun;
  std::string versions;
  size_t damaged = 0;
  for (std::string_view line = take_record(records); !line.empty(); line = take_record(records)) {
    if (!replay(line, begun, versions)) ++damaged;
  }
  if (damaged != 0 && log)
    log(Severity::warning, name + " has " + std::to_string(damaged) + " damaged lines, which are ignored");
  for (const std::string& key : begun) ban(key, "the last run ended while the driver had it");

  const std::string now = ANYGEMM_VERSION_TEXT " " + std::to_string(device.driver_version);
  if (versions == now && !forgets_times) return;
  times_.clear();
  append("start | " + now + "\n");
}

bool Journal::replay(std::string_view line, std::multiset<std::string>& begun, std::string& versions) {
  const std::vector<std::string_view> fields = parts_of(line.substr(0, kMostLineBytes), "|");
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
      const AnyShape shape = parse_any_shape(subject);
      const std::string kernel = kernel_name_for(shape, fields[2]);
      times_[shape][kernel] = seconds;
    } catch (const Error&) {
      return false;
    }
  } else {
    return false;
  }
  return true;
}

void Journal::append(const std::string& lines) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (!lines.empty()) file_.append(lines);
  } catch (const std::runtime_error&) {
    failure_ = std::current_exception();
    withdraw_begins();
    throw;
  }
}

// With the disk full no `end` can be written, and the next run would ban the candidates for it. Taking out
// their `begin` lines needs no room.
void Journal::withdraw_begins() {
  std::string text = read_small_file(path_, kMostJournalBytes);
  text.resize(text.rfind('\n') + 1);
  size_t unchanged = text.size();
  for (const std::string& key : in_progress_) {
    const std::string line = "\nbegin | " + key + "\n";
    const size_t place = text.rfind(line);
    if (place == std::string::npos) continue;
    text.erase(place + 1, line.size() - 1);
    unchanged = std::min(unchanged, place + 1);
  }
  file_.truncate(unchanged);
  file_.append(std::string_view(text).substr(unchanged));
}

void Journal::write_each(std::string_view verb, std::span<const std::string> keys) {
  std::string lines;
  for (const std::string& key : keys) lines.append(verb).append(" | ").append(key).append("\n");
  append(lines);
}

void Journal::begin(std::span<const std::string> keys) {
  const std::scoped_lock lock(mutex_);
  in_progress_.insert(keys.begin(), keys.end());
  write_each("begin", keys);
}

void Journal::end(std::span<const std::string> keys) {
  const std::scoped_lock lock(mutex_);
  write_each("end", keys);
  for (const std::string& key : keys) in_progress_.extract(key);
}

void Journal::ban(const std::string& key, std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  bans_.emplace(key, reason);
  in_progress_.erase(key);
  append("ban | " + key + " | " + on_one_line(std::string(reason)) + "\n");
}

size_t Journal::ban_count() const {
  const std::scoped_lock lock(mutex_);
  return bans_.size();
}

bool Journal::is_banned(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return bans_.contains(key);
}

std::map<std::string, std::string> Journal::bans() const {
  const std::scoped_lock lock(mutex_);
  return bans_;
}

void Journal::add(const AnyShape& shape, const Times& times) {
  std::vector<std::string> records;
  for (const auto& [kernel, seconds] : times) {
    times_[shape][kernel] = seconds;
    records.push_back(text_of(shape) + " | " + kernel + " | " + number_text(seconds, kTimeDigits));
  }
  const std::scoped_lock lock(mutex_);
  write_each("time", records);
}

const Times& Journal::times_of(const AnyShape& shape) const {
  static const Times kNone;
  const auto found = times_.find(shape);
  return found != times_.end() ? found->second : kNone;
}

}  // namespace anygemm::host::tune
