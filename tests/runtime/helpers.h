// Scratch folders, small kernels and checks of errors for the tests of the embedded and managed layers.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/error.h"
#include "tests/support/device.h"

namespace anygemm::test {

// A kernel that every device has and that compiles quickly.
inline host::PlanOptions small_kernel(std::string_view split = "") {
  return {.forced_kernel = std::string("scalar-u4x4x4-w8x4x1-r1x2x2-b2").append(split)};
}

// A kernel of four invocations, since a software driver's time for a dispatch grows with the workgroup.
inline host::PlanOptions tiny_kernel(std::string_view split = "/split1") {
  return {.forced_kernel = std::string("vector-u1x1x4-w4x1x1-r1x1x1-b1").append(split)};
}

// An empty folder, until the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

 private:
  std::filesystem::path path_;
};

std::string text_of(const std::filesystem::path& file);

// Adds the messages of warnings to `warnings`. Errors still go to the log that the options had.
void collect_warnings(host::DeviceOptions& options, std::vector<std::string>& warnings);

void check_fails(const std::function<void()>& call, host::Failure failure, std::string_view message_part);

// Lowers the shared device's limits until the end of the scope.
class ScopedMemoryLimits {
 public:
  explicit ScopedMemoryLimits(const host::MemoryLimits& limits) { device().set_memory_limits(limits); }
  ~ScopedMemoryLimits() noexcept(false) { device().set_memory_limits({}); }
  ScopedMemoryLimits(const ScopedMemoryLimits&) = delete;
  ScopedMemoryLimits& operator=(const ScopedMemoryLimits&) = delete;
};

}  // namespace anygemm::test
