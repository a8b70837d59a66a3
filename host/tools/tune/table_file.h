#pragma once

#include <filesystem>

#include "host/device/facts.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/tools/tune/journal.h"

// The file to which a search writes its table.
namespace anygemm::host::tune {

// A file that is not this device's table may be anything, and is never replaced. Members throw Error for one.
class TableFile {
 public:
  // Without `chosen`, it is the file that the managed layer loads. `facts` must outlive it.
  TableFile(const std::filesystem::path& chosen, const DeviceOptions& options, const DeviceFacts& facts);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Empty if there is no file yet.
  [[nodiscard]] StoredTuning load() const;
  // Adds these entries to the file's, and removes those that are banned. Returns what the file then holds.
  TuningTable save(TuningTable table, const Journal& journal) const;

 private:
  std::filesystem::path path_;
  bool is_chosen_;
  const DeviceFacts& facts_;
};

}  // namespace anygemm::host::tune
