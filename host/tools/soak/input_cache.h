#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/tools/harness/harness.h"
#include "host/tools/soak/records.h"

// Makes the inputs and the pipelines of the next step while the device runs this one.
namespace anygemm::host::soak {

// All that a workload needs from the host's processor before it can run.
struct PreparedWorkload {
  harness::HostInputs inputs;
  // Steps share these. They are empty until the first step that uses them has uploaded them.
  std::shared_ptr<harness::DeviceBlock> weights;
  std::shared_ptr<harness::DeviceBlock> activations;
  Request request;
  PlanOptions options;
  std::vector<std::byte> result;  // Its pages are already mapped, so the device need not wait for that.
};

// It submits nothing. One thread may use it at a time.
class InputCache {
 public:
  explicit InputCache(const Device& device) : device_(device) {}

  std::vector<PreparedWorkload> prepare(const SoakStep& step);

 private:
  struct Entry {
    harness::SharedBlock on_host;
    std::shared_ptr<harness::DeviceBlock> on_device;
  };

  Entry make_entry(const harness::Workload& workload, harness::Role role);
  PreparedWorkload prepare(const harness::SharedWorkload& workload, const Entry& weights,
                           const Entry& activations);

  const Device& device_;
  Pattern pattern_ = Pattern::calibration;  // Its inputs are dropped when another pattern begins.
  uint64_t seed_ = 0;
  std::map<std::string, Entry> weights_;
  Entry activations_;  // The largest so far. A workload reads as much of them as it needs.
};

}  // namespace anygemm::host::soak
