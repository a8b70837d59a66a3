// The device on which the tests run, the features that a test can require of it, and running cases on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/device/facts.h"
#include "host/managed/device.h"
#include "host/plan/plan.h"
#include "host/tools/harness/resident_case.h"
#include "tests/support/case.h"

namespace anygemm::test {

// The device that all tests of a process share, opened at first use, with the validation layers where they
// are installed. ANYGEMM_TEST_DRIVER (a name of scripts/with-driver) asserts which driver it is and
// requires the layers; ANYGEMM_TEST_DEVICE picks it by index or name.
host::Device& device();

// For a test that opens its own: the same physical device, no cache on disk, none of the user's limits and no
// self-tests. A validation error on a device with these options fails the test that is running.
host::DeviceOptions device_options();
// The same, except that validation errors are appended to `errors` and fail nothing.
host::DeviceOptions options_collecting_errors(std::string& errors);

// Faults may be injected only where this holds.
bool on_software_driver();

enum class Feature {
  float64,
  matrix_f16,
  matrix_bf16,
  flexible_matrix_shapes,
  pipeline_statistics,
  validation_layers,
  software_driver,
};

// Whether the shared device really has it, whatever MaskedFacts says.
bool has(Feature feature);
// Skips the running test if it does not. Skips are counted and printed at the end. A skip fails if the named
// driver should have the feature, as does one that does not come from here.
void require(Feature feature);

// Makes the shared device plan for a lesser one, until the end of the scope.
class MaskedFacts {
 public:
  explicit MaskedFacts(const host::DeviceFacts& facts);
  ~MaskedFacts();
  MaskedFacts(const MaskedFacts&) = delete;
  MaskedFacts& operator=(const MaskedFacts&) = delete;

 private:
  host::DeviceFacts before_;
};

// A case whose operands stay on a device, so that they can be packed and run many times.
class ResidentCase : public host::cases::ResidentCase {
 public:
  explicit ResidentCase(const Case& test_case, host::Device& on = device())
      : host::cases::ResidentCase(on, test_case) {}

  // Also fails the running test if anything outside the packed operand was written.
  uint64_t pack(host::Operand operand);  // NOLINT(bugprone-derived-method-shadowing-base-method)
  // These fail the running test unless every element is right and nothing else was written.
  void check_output() const { check_passed(source().verdict(output())); }
  void check_run(const host::PlanOptions& options = {}) const {
    check_passed(run_guarded(options).verdict(source()));
  }
};

// Uploads a case whole, guards included, runs it and judges it. The workspace starts as NaNs and has guards
// of its own.
Verdict run_case(const Case& test_case, const host::PlanOptions& options = {}, host::Device& on = device());
void check_case(const Case& test_case, const host::PlanOptions& options = {}, host::Device& on = device());
// All of D's bytes, guards included, after the GEMM.
std::vector<std::byte> output_of(const Case& test_case, const host::PlanOptions& options = {});

}  // namespace anygemm::test
