#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "bench/contender.h"
#include "bench/report.h"
#include "host/managed/device.h"
#include "host/ops/pack/packing.h"

namespace anygemm::bench {

DeviceIdentity identity_of(const host::Device& device);

// Records `count` times with a barrier between each two, and returns the host's seconds from then until they
// are done.
double time_in_a_row(host::Device& device, uint32_t count, double seconds_each, const host::Recorder& record);

// The copies of A in the device's memory, shared by all the workloads that have the same weights.
class OwnWeights {
 public:
  OwnWeights(host::Device& device, const Workload& workload, const std::optional<host::PackingPlan>& packing);

  [[nodiscard]] bool was_packed_by(const std::optional<host::PackingPlan>& packing) const;
  // With A and its side arrays set.
  [[nodiscard]] host::Operands for_copy(uint64_t copy) const;

 private:
  const Weights& weights_;
  std::optional<host::PackingPlan> packing_;
  uint64_t pitch_;
  uint64_t copies_a_buffer_;
  std::vector<host::Buffer> buffers_;  // As many as the limit on one allocation calls for.
};

// The rest of a workload in the device's memory, shared by all the kernels that are tried on it.
class OwnOperands {
 public:
  OwnOperands(host::Device& device, const Workload& workload, const OwnWeights& weights);

  void reserve_workspace(uint64_t bytes);
  void poison();  // D and the workspace.
  void download(std::span<std::byte> result);
  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] host::Operands for_check() const { return operands(workload_.weights().copies() - 1, 0); }
  // The rotation goes on from burst to burst, so that short ones do not find their weights in the cache.
  [[nodiscard]] host::Operands for_next_product();

 private:
  [[nodiscard]] host::Operands operands(uint64_t copy, uint64_t id_set) const;

  host::Device& device_;
  const Workload& workload_;
  const OwnWeights& weights_;
  host::Buffer b_;
  host::Buffer ids_;
  host::Buffer d_;
  host::Buffer workspace_;
  uint64_t products_ = 0;
};

// One plan, recorded as an engine would: every pass, with a barrier between products.
class OwnContender final : public Contender {
 public:
  OwnContender(host::Device& device, OwnOperands& operands, host::CompiledPlan product,
               host::Determinism level);

  [[nodiscard]] host::Narrowing narrowing() const override;
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t products) override;

  // The host's time to record one product, the driver's share included. It is the least so far: the first
  // recording after a wait finds the CPU's caches cold, and takes ten times as long.
  [[nodiscard]] double recording_seconds() const { return recording_seconds_; }

 private:
  host::Device& device_;
  OwnOperands& operands_;
  host::CompiledPlan product_;
  host::Determinism level_;
  double recording_seconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace anygemm::bench
