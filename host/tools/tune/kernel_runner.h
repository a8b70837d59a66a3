#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/harness/harness.h"
#include "host/tools/tune/subject.h"
#include "host/tools/tune/timer.h"

// The tuner's use of the harness: which shapes stay on the device, and how a candidate is verified and timed.
namespace anygemm::host::tune {

// It keeps within the device's limits. A GEMM's data makes every sum exact, so the reference checks one
// result and the device compares the rest with it. attention_check.h says how attentions are compared.
// Members throw Error, and a Burst must not outlive the next load().
class KernelRunner {
 public:
  explicit KernelRunner(Device& device) : device_(device), harness_(device) {}

  // The most that a subject's operands may take together.
  [[nodiscard]] uint64_t room_bytes() const;
  // Why the device has no room for it; empty if it has.
  [[nodiscard]] std::string why_too_large(const Subject& subject) const;
  // Earlier subjects stay on the device while there is room.
  void load(const Subject& subject);
  void unload_all();

  // The pipelines that verifying and timing a kernel would otherwise stop to compile.
  [[nodiscard]] std::vector<PipelineKey> pipelines_of(const Subject& subject,
                                                      const std::string& kernel) const;
  // What is wrong with the kernel's result; empty if nothing is.
  [[nodiscard]] std::string verify(const std::string& kernel);
  // The burst gives the seconds of one run, as an engine would record it, with weights that come from memory.
  [[nodiscard]] Burst burst(const std::string& kernel);
  // Steady arithmetic for a Timer; empty on a software driver.
  [[nodiscard]] Burst yardstick() { return yardstick(true); }
  // How many times its estimate the yardstick takes, and at least 1.
  [[nodiscard]] double slowness();

 private:
  struct Resident {
    Subject subject;
    harness::DeviceInputs inputs;
    Buffer expected;  // Empty until a result has passed the reference's check.
  };

  const harness::HostInputs& host_inputs(const harness::SharedWorkload& workload);
  harness::DeviceBlock load_weights(const harness::SharedWorkload& workload);
  [[nodiscard]] bool runs_whole(const Plan& plan) const;
  [[nodiscard]] CompiledPlan prepare(const std::string& kernel);
  // The device's seconds for one of `count` runs.
  double time(const CompiledPlan& compiled, uint32_t count, double seconds_each,
              const std::function<Operands()>& operands);
  Burst yardstick(bool gives_whole_burst);
  Burst burst_of(CompiledPlan compiled, std::function<Operands()> operands, bool gives_whole_burst);

  Device& device_;
  harness::Harness harness_;
  std::map<harness::SharedWorkload, Resident> residents_;
  Resident* current_ = nullptr;
  std::optional<harness::HostInputs> host_inputs_;  // Only the latest are kept.
};

}  // namespace anygemm::host::tune
