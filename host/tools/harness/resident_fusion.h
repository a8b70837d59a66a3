// A sample of a fusion on a device, with its weights packed if asked.
#pragma once

#include <vector>

#include "host/cpu/reference/fusion_sample.h"
#include "host/managed/device.h"

namespace anygemm::host::harness {

class ResidentFusion {
 public:
  // The sample is one of `plain`, and must outlive this.
  ResidentFusion(Device& device, Fusion plain, const FusionSample& sample, bool packs_weights);

  [[nodiscard]] const Fusion& fusion() const { return fusion_; }
  [[nodiscard]] const std::vector<Operands>& operands() const { return operands_; }

  // Runs a plan of fusion() on fresh outputs, and returns their bytes.
  std::vector<std::byte> run(const CompiledPlan& compiled);

 private:
  Device& device_;
  const FusionSample& sample_;
  Fusion fusion_;
  Buffer memory_;
  std::vector<Buffer> packed_;
  std::vector<Operands> operands_;
};

}  // namespace anygemm::host::harness
