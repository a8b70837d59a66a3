#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "host/stress/records.h"
#include "host/stress/synced_file.h"

namespace anygemm::host::stress {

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

  // These are safe from many threads, and throw std::runtime_error if the disk fails.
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

  SyncedFile file_;
  std::mutex mutex_;
  History history_;
  std::vector<std::string> schedule_notes_;
  std::optional<uint64_t> torn_from_;  // Where a last line starts that a power-off cut short.
  bool lacks_newline_ = false;
};

}  // namespace anygemm::host::stress
