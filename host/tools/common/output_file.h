// A command's output file, which appears whole or not at all: see write_atomically. A symbolic link keeps
// pointing at it. A pipe, a device or a descriptor such as /dev/stdout is written directly. Once standard
// output holds the file, what the command prints goes to standard error.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

namespace anygemm::host {

class OutputFile {
 public:
  // Throws now, before any work is spent, if the file could not be written. Leaves nothing behind.
  explicit OutputFile(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  // A stream cannot take back what it was given, so it is written only once.
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  [[nodiscard]] bool is_standard_output() const { return is_standard_output_; }

  // Throws std::runtime_error, and then an existing file is as it was. The same holds if a signal ends the
  // process during the write. Only one thread may be writing any OutputFile.
  void write(const std::function<void(std::ostream&)>& contents) const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  [[noreturn]] void fail(const std::string& cause) const;

  std::string name_;
  std::filesystem::path target_;
  bool is_stream_ = false;
  bool is_standard_output_ = false;
};

}  // namespace anygemm::host
