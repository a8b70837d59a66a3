#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

namespace anygemm::host {

// A file that appears whole or not at all: it is written beside its place, then renamed. An existing file
// keeps its permissions, and a link keeps pointing at it. A pipe or a device is written directly.
class OutputFile {
 public:
  // Throws now, before any work is spent, if the file could not be written. Leaves nothing behind.
  explicit OutputFile(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }

  // Throws std::runtime_error, and then an existing file is as it was.
  void write(const std::function<void(std::ostream&)>& contents) const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string name_;
  std::filesystem::path target_;
  bool is_stream_ = false;
};

}  // namespace anygemm::host
