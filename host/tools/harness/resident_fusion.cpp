#include "host/tools/harness/resident_fusion.h"

#include <utility>

namespace anygemm::host::harness {

ResidentFusion::ResidentFusion(Device& device, Fusion plain, const FusionSample& sample, bool packs_weights)
    : device_(device),
      sample_(sample),
      fusion_(std::move(plain)),
      memory_(device.allocate(sample.bytes().size())),
      operands_(sample.operands_at(memory_.address())) {
  device.upload(memory_, 0, sample.bytes());
  for (size_t group = 0; packs_weights && group < operands_.size(); ++group) {
    Problem& problem = fusion_.problems[group];
    const CompiledPacking packing = device.prepare_packing(problem, Operand::a, Direction::pack, {});
    Operands operands = operands_[group];
    operands[Operand::d] = packed_.emplace_back(device.allocate(packing.packed_bytes)).span();
    device.enqueue(packing.compiled, operands);
    problem.a = packing.packed;
    operands_[group][Operand::a] = operands[Operand::d];
  }
}

std::vector<std::byte> ResidentFusion::run(const CompiledPlan& compiled) {
  const std::span<const std::byte> fresh = sample_.bytes().subspan(sample_.output_offset());
  device_.upload(memory_, sample_.output_offset(), fresh);
  device_.enqueue(compiled, operands_);
  std::vector<std::byte> outputs(fresh.size());
  device_.download(memory_, sample_.output_offset(), outputs);
  return outputs;
}

}  // namespace anygemm::host::harness
