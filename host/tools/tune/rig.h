#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/managed/device.h"
#include "host/tools/harness/comparer.h"
#include "host/tools/tune/proposer.h"
#include "host/tools/tune/race.h"

namespace anygemm::host::tune {

// Holds a shape's operands on the device, and verifies and times kernels on them, within the device's limits.
// The data makes every sum exact, so the reference checks one result and the device compares the rest with
// it. Members throw Error, and a Burst must not outlive the next load().
class Rig {
 public:
  explicit Rig(Device& device);
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  // Why the device has no room for it; empty if it has.
  [[nodiscard]] std::string why_too_large(const Subject& subject) const;
  // Earlier shapes stay on the device while there is room.
  void load(const Subject& subject);
  void unload_all();

  // Those that verifying and timing a kernel would otherwise stop to compile.
  [[nodiscard]] std::vector<PipelineKey> pipelines_of(const Subject& subject,
                                                      const std::string& kernel) const;
  // What is wrong with its result; empty if nothing is.
  [[nodiscard]] std::string verify(const std::string& kernel);
  // It gives the seconds of one product, as an engine would record it, with weights that come from memory.
  [[nodiscard]] Burst runner(const std::string& kernel);
  // Steady arithmetic for a Racetrack; empty on a software driver.
  [[nodiscard]] Burst yardstick();

 private:
  struct Weights;
  struct HostInputs;
  struct Resident;

  const HostInputs& host_inputs(const GemmShape& shape);
  std::shared_ptr<Weights> load_weights(const GemmShape& shape);
  Buffer upload_input(const GemmShape& shape, Operand operand, uint64_t copies);
  [[nodiscard]] bool runs_whole(const Plan& plan) const;
  [[nodiscard]] CompiledPlan prepare(const std::string& kernel);
  // The device's seconds.
  double run(const CompiledPlan& product, Operands operands);
  [[nodiscard]] Operands next_operands(Resident& resident) const;
  [[nodiscard]] bool matches_expected();
  [[nodiscard]] std::string check_on_host();
  // The device's seconds for one of `count` products, with a barrier between each two.
  double time(const CompiledPlan& product, uint32_t count, double seconds_each,
              const std::function<Operands()>& operands);
  Burst burst_of(CompiledPlan product, std::function<Operands()> operands, bool gives_whole_burst);

  Device& device_;
  stress::Comparer comparer_;
  std::map<GemmShape, std::unique_ptr<Resident>> residents_;
  std::map<GemmShape, std::weak_ptr<Weights>> weights_;
  std::unique_ptr<HostInputs> host_inputs_;
  Resident* current_ = nullptr;
  Buffer result_;
  Buffer workspace_;
  Buffer findings_;
};

}  // namespace anygemm::host::tune
