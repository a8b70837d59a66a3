#pragma once

#include <limits>
#include <vector>

#include "bench/contender.h"
#include "bench/report.h"
#include "host/runtime/device.h"

namespace anygemm::bench {

DeviceIdentity identity_of(const host::Device& device);

// A workload in the device's memory, shared by all the kernels that are tried on it.
class OwnOperands {
 public:
  OwnOperands(host::Device& device, const Workload& workload);

  void reserve_workspace(uint64_t bytes);
  void poison();  // D and the workspace.
  void download(std::span<std::byte> result);
  [[nodiscard]] host::Operands for_product(uint32_t index) const;
  [[nodiscard]] uint32_t a_copies() const { return workload_.a_copies(); }

 private:
  host::Device& device_;
  const Workload& workload_;
  std::vector<host::Buffer> a_;  // As many as the limit on one allocation calls for.
  uint64_t copies_a_buffer_;
  host::Buffer b_;
  host::Buffer d_;
  host::Buffer workspace_;
};

// One plan, recorded as an engine would: every pass, with a barrier between products.
class OwnContender final : public Contender {
 public:
  OwnContender(host::Device& device, OwnOperands& operands, host::PreparedProduct product);

  [[nodiscard]] host::Narrowing narrowing() const override { return product_.problem().narrowing; }
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t products) override;

  // The host's time to record one product, the driver's share included. It is the least so far: the first
  // recording after a wait finds the CPU's caches cold, and takes ten times as long.
  [[nodiscard]] double recording_seconds() const { return recording_seconds_; }

 private:
  double run(uint32_t first, uint32_t products);

  host::Device& device_;
  OwnOperands& operands_;
  host::PreparedProduct product_;
  PFN_vkCmdPipelineBarrier record_barrier_;
  double recording_seconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace anygemm::bench
