// Writes a timeline of submissions and their kernels, in the JSON of Chrome's trace viewer, which Perfetto
// opens. Give it to any number of devices as DeviceOptions::trace; each is shown as a process. The file is
// complete JSON after each call, so a program that dies leaves a trace too. Safe from many threads.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "host/managed/options.h"

namespace anygemm::host {

class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr uint32_t kFormatVersion = 1;
  // A browser cannot open a much larger trace.
  static constexpr uint64_t kMostBytes = uint64_t{256} << 20U;

  // Throws an Error if the file cannot be created. A later failure to write, or a file that reaches
  // `most_bytes`, is logged once and ends the trace.
  explicit Trace(const std::filesystem::path& path, Log log = {}, uint64_t most_bytes = kMostBytes);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // Adds an instant event across all devices. Any bytes will do as text.
  void note(std::string_view text);

  // The rest is for the queue. Times are seconds since the trace began.
  [[nodiscard]] double time_of(Clock::time_point moment) const;
  [[nodiscard]] uint32_t add_device(std::string_view name);

  struct Kernel {
    std::string name;
    double end = 0;  // From the start of its submission. It starts where the one before it ends.
    uint64_t workgroups = 0;
    std::string label;  // The caller's name for the work, if any. Neighbours with one label make one event.
  };
  struct Submitted {
    std::string_view name;
    uint64_t number = 0;
    double start = 0;
    double seconds = 0;
    double estimated_seconds = 0;
    uint32_t load_percent = 0;  // Zero for a transfer.
    std::span<const Kernel> kernels;
  };
  void add(uint32_t device, const Submitted& submission);

 private:
  void append(const std::string& events);
  void write(const std::string& text);
  void stop(const std::string& reason);

  std::string name_;
  Log log_;
  uint64_t most_bytes_;
  Clock::time_point began_ = Clock::now();

  std::mutex mutex_;
  std::unique_ptr<std::ostream> file_;
  bool is_seekable_ = false;  // A pipe or a descriptor is not, and gets its ending only once.
  bool has_stopped_ = false;
  uint64_t bytes_ = 0;
  uint32_t devices_ = 0;
};

}  // namespace anygemm::host
