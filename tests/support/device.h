#pragma once

#include <cstdint>
#include <string_view>

#include "host/device/facts.h"
#include "host/managed/device.h"
#include "host/plan/plan.h"
#include "tests/support/case.h"

// The device on which the tests run, and the features that a test can require of it.
namespace anygemm::test {

// The device that all tests of a process share, opened at first use, with the validation layers where they
// are installed. ANYGEMM_TEST_DRIVER (a name of scripts/with-driver) asserts which driver it is and
// requires the layers; ANYGEMM_TEST_DEVICE picks it by index or name.
host::Device& device();

// For a test that opens its own: the same physical device, no cache on disk, none of the user's limits and no
// self-tests. A validation error on a device with these options fails the test that is running.
host::DeviceOptions device_options();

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

// Uploads a case whole, guards included, runs it and judges it. The workspace starts as NaNs and has guards
// of its own.
Verdict run_case(const Case& test_case, const host::PlanOptions& options = {}, host::Device& on = device());

}  // namespace anygemm::test
