#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/error.h"
#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "host/runtime/device.h"
#include "tests/support/case.h"
#include "tests/support/device.h"

namespace anygemm::test {

// f32, row-major and tightly packed.
inline host::Problem plain_problem(uint64_t m, uint64_t n, uint64_t k) { return {.m = m, .n = n, .k = k}; }

// A kernel that every device has and that compiles quickly.
inline host::PlanOptions small_kernel(std::string_view split = "") {
  return {.forced_kernel = std::string("scalar-u4x4x4-w8x4x1-r1x2x2-b2").append(split)};
}

void check_fails(const std::function<void()>& call, host::Failure failure, std::string_view message_part);

// Lowers the shared device's limits until the end of the scope.
class ScopedMemoryLimits {
 public:
  explicit ScopedMemoryLimits(const host::MemoryLimits& limits) { device().set_memory_limits(limits); }
  ~ScopedMemoryLimits() noexcept(false) { device().set_memory_limits({}); }
  ScopedMemoryLimits(const ScopedMemoryLimits&) = delete;
  ScopedMemoryLimits& operator=(const ScopedMemoryLimits&) = delete;
};

// A case's operands in buffers of a device.
class UploadedCase {
 public:
  UploadedCase(const Case& test_case, host::Device& on);

  [[nodiscard]] const host::Operands& operands() const { return operands_; }
  // All of D's bytes, once the work so far is complete.
  [[nodiscard]] std::vector<std::byte> output() const;
  void check() const;

 private:
  const Case& case_;
  host::Device& device_;
  std::array<host::Buffer, host::kOperandCount> buffers_;
  host::Operands operands_;
};

}  // namespace anygemm::test
