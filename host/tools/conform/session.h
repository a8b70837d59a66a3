#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/managed/device.h"
#include "host/tools/conform/check.h"
#include "host/tools/conform/worker.h"
#include "host/tools/harness/resident_case.h"

// Runs the work of one check in a worker process, and collects what it finds.
namespace anygemm::host::conform {

// Thrown by a check that finds, only as it runs, that the device cannot do it.
class Skip : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A GEMM that has been run and judged.
struct Judged {
  cases::Case test_case;
  cases::Output output;
};

// What one check runs in, and tells its findings to. A failure does not stop the check.
class Session {
 public:
  Session(Device& device, CaseResult& result) : device_(device), result_(result) {}

  [[nodiscard]] Device& device() const { return device_; }

  void compile(const Requests& requests);
  // All that submits goes in here. What needs only the CPU stays outside, as other workers are waiting.
  void on_device(const std::function<void()>& work);

  // Makes the cases, runs them in one turn, and judges them.
  std::vector<Judged> run(const TestGemms& gemms);
  void judge(const cases::Case& test_case, const cases::Output& output);
  // Counts a result that the check judged itself.
  void count_result() { ++result_.products; }

  void require(bool holds, const std::string& failure);
  void note_hash(const std::string& name, uint64_t hash);
  void note_arithmetic(const std::string& name, const std::string& value);

  [[nodiscard]] uint64_t failures() const { return failures_; }

 private:
  Device& device_;
  CaseResult& result_;
  uint64_t failures_ = 0;
};

}  // namespace anygemm::host::conform
