#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/tools/common/synced_file.h"
#include "host/tools/soak/records.h"

// The soak test's journal, which survives a crash or a power-off.
namespace anygemm::host::soak {

// An entry could not be written.
struct DiskFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A soak test's entries, one JSON object a line, each on the disk before the test goes on. The history is
// built from those same entries, whether they were written now or before a power-off.
class Journal {
 public:
  static constexpr int kFormatVersion = 1;

  // Reads what the file holds, or creates it, and changes nothing until the first entry is added. Throws
  // Error for a file that cannot be written, is in use, is no journal, or is of a later format.
  explicit Journal(const std::filesystem::path& path);

  // Not beside a call on another thread.
  [[nodiscard]] const History& history() const { return history_; }

  // Whether the last run stopped because it could not write here, rather than by dying.
  [[nodiscard]] bool ends_at_disk_failure() const;

  // These are safe from many threads. Once the disk has failed, they all throw DiskFailure.
  void add(const Run& run);
  void add(const StepRecord& begun);
  void add(const StepResult& result);  // Of the last step.
  void add(const Sample& sample);
  void add(const Finish& finish);
  // Once, however often it is given. A note on the schedule leaves the history when another schedule begins.
  enum class About { test, schedule };
  void note(const std::string& text, About about = About::test);

 private:
  void append(const char* event, const nlohmann::ordered_json& members);
  bool replay(const std::string& line);
  void apply(const nlohmann::ordered_json& entry);
  void start(Run run);
  void start(StepRecord begun);
  void end(Finish finish);
  [[nodiscard]] StepRecord* last_step_of_run();

  SyncedFile file_;
  // An empty file, which a full disk can still make. It stands for the entry that did not fit.
  std::filesystem::path failure_mark_;
  std::optional<std::string> failure_;
  bool has_added_run_ = false;
  std::mutex mutex_;
  History history_;
  std::vector<std::string> schedule_notes_;
  std::optional<uint64_t> torn_from_;  // Where a last line starts that a power-off cut short.
  bool lacks_newline_ = false;
};

}  // namespace anygemm::host::soak
