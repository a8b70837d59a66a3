// Remembers which kernels have passed or failed their self-tests on one device. A verdict holds for one
// kernel with its types, layouts and epilogue, one build of its shaders, and one driver version. Safe from
// many threads. The file's data is text: "anygemm VERSION", then "passed KEY KERNEL" or "failed KEY KERNEL"
// on each line.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "host/managed/user_files/cache_file.h"
#include "host/plan/plan.h"

namespace anygemm::host {

class Verdicts {
 public:
  using Key = uint64_t;

  // Without a file they last as long as this object.
  explicit Verdicts(std::optional<CacheFile> file);

  [[nodiscard]] static Key key_of(const Plan& plan);
  [[nodiscard]] std::optional<bool> has_passed(Key key) const;
  void store(Key key, const std::string& kernel, bool passed);
  // True at the first call for a key, so that a failure is reported once.
  [[nodiscard]] bool is_first_report(Key key);
  // Empty if there is no file.
  [[nodiscard]] std::string file_name() const;

 private:
  struct Verdict {
    std::string kernel;
    bool passed = false;
    bool is_reported = false;
  };

  void merge_file();

  mutable std::mutex mutex_;
  std::optional<CacheFile> file_;
  std::map<Key, Verdict> verdicts_;
};

}  // namespace anygemm::host
