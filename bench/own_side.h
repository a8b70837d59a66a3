#pragma once

#include <limits>
#include <optional>

#include "bench/contender.h"
#include "bench/report.h"
#include "host/ops/pack/packing.h"
#include "host/tools/harness/harness.h"

// anygemm's side of the benchmark, on the harness.
namespace anygemm::bench {

DeviceIdentity identity_of(const host::Device& device);

// The copies of A in the device's memory, shared by all the workloads that have the same weights.
class OwnWeights {
 public:
  OwnWeights(host::Device& device, const Workload& workload, const std::optional<host::PackingPlan>& packing);

  [[nodiscard]] bool was_packed_by(const std::optional<host::PackingPlan>& packing) const;
  [[nodiscard]] const host::harness::DeviceBlock& block() const { return block_; }

 private:
  std::optional<host::PackingPlan> packing_;
  host::harness::DeviceBlock block_;
};

// A whole workload in the device's memory, shared by all the kernels that are tried on it.
struct OwnOperands {
  OwnOperands(host::Device& device, const Workload& source, const OwnWeights& weights);

  host::Narrowing allowed;
  host::harness::Harness harness;
};

// One plan, recorded as an engine would: every pass, with a barrier between runs.
class OwnContender final : public Contender {
 public:
  OwnContender(host::Device& device, OwnOperands& operands, host::CompiledPlan compiled,
               host::Determinism level);

  [[nodiscard]] host::Narrowing narrowing() const override;
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t products) override;

  // The host's time to record one run, the driver's share included. It is the least so far: the first
  // recording after a wait finds the CPU's caches cold, and takes ten times as long.
  [[nodiscard]] double recording_seconds() const { return recording_seconds_; }

 private:
  host::Device& device_;
  OwnOperands& operands_;
  host::CompiledPlan compiled_;
  host::Determinism level_;
  double recording_seconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace anygemm::bench
