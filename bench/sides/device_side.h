// anygemm's side of the benchmark on a Vulkan device, which runs on the harness.
#pragma once

#include <limits>
#include <optional>

#include "bench/cases/lineup.h"
#include "bench/method/contender.h"
#include "host/tools/harness/harness.h"

namespace anygemm::bench {

DeviceIdentity identity_of(const host::Device& device);

// Uploads the weights, packs them, and makes their copies.
host::harness::DeviceBlock load_weights(host::Device& device, const CaseData& data,
                                        const std::optional<Prepacking>& packing);

// One plan, recorded as an engine would: every pass, with a barrier between runs.
class DeviceContender final : public Contender {
 public:
  DeviceContender(host::Device& device, host::harness::Harness& harness, host::CompiledPlan compiled,
                  host::Narrowing narrowing);

  [[nodiscard]] host::Narrowing narrowing() const override { return narrowing_; }
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t runs) override;
  // The driver's share is included. It is the least so far: the first recording after a wait finds the CPU's
  // caches cold, and takes ten times as long.
  [[nodiscard]] std::optional<double> recording_seconds() const override { return recording_seconds_; }

 private:
  host::Device& device_;
  host::harness::Harness& harness_;
  host::CompiledPlan compiled_;
  host::Narrowing narrowing_;
  double recording_seconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace anygemm::bench
