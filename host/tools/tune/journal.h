#pragma once

#include <exception>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/facts.h"
#include "host/managed/options.h"
#include "host/ops/tuning/any_shape.h"
#include "host/tools/common/synced_file.h"

// The tuner's journal of times and bans, from which a search resumes.
namespace anygemm::host::tune {

// Seconds, by the kernel's name with its split.
using Times = std::map<std::string, double>;

// A kernel, whatever its split, on one kind of shape.
std::string candidate_key(const AnyShape& shape, std::string_view kernel);

// The search's progress, on the disk line by line. A candidate is written down before the driver meets it, so
// one that takes the process or the computer down is known to the next run. docs/tuning.md has the format.
class Journal {
 public:
  static constexpr uint32_t kFormatVersion = 1;

  // Goes on from the file, if there is one. Times from another version of the driver or of anygemm are
  // dropped, as are all with `forgets_times`. Throws Error for a file that is not this device's journal, or
  // is in use.
  Journal(const std::filesystem::path& path, const DeviceFacts& device, bool forgets_times, const Log& log);

  // These five are safe from many threads. After a write has failed, every later one throws too.
  void begin(std::span<const std::string> keys);
  void end(std::span<const std::string> keys);
  void ban(const std::string& key, std::string_view reason);
  [[nodiscard]] bool is_banned(const std::string& key) const;
  [[nodiscard]] size_t ban_count() const;

  void add(const AnyShape& shape, const Times& times);
  [[nodiscard]] const Times& times_of(const AnyShape& shape) const;
  // The reason for each key.
  [[nodiscard]] std::map<std::string, std::string> bans() const;

 private:
  // False for a line that makes no sense.
  bool replay(std::string_view line, std::multiset<std::string>& begun, std::string& versions);
  // These three need the lock.
  void append(const std::string& lines);
  void withdraw_begins();
  void write_each(std::string_view verb, std::span<const std::string> keys);

  mutable std::mutex mutex_;
  std::filesystem::path path_;
  SyncedFile file_;
  std::exception_ptr failure_;
  std::multiset<std::string> in_progress_;  // Begun in this run, and neither ended nor banned.
  std::map<AnyShape, Times> times_;
  std::map<std::string, std::string> bans_;
};

}  // namespace anygemm::host::tune
