#include "host/tools/harness/host_inputs.h"

#include <utility>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/gemm.h"

namespace anygemm::host::harness {

void BlockLayout::place(uint64_t address, Operands& operands) const {
  for (size_t i = 0; i < kOperandCount; ++i) {
    const Span& span = offsets.spans[i];
    if (span.bytes != 0) operands.spans[i] = {address + span.address, span.bytes};
  }
}

HostBlock::HostBlock(const Workload& workload, Role role, const InputOptions& options)
    : sets(role == Role::ids ? options.id_sets : 1) {
  for (const Operand operand : workload.inputs(role)) {
    const uint64_t size = workload.bytes(operand);
    if (size == 0) continue;
    const uint64_t offset = round_up(bytes.size(), kBlockAlignment);
    layout.offsets[operand] = {offset, size};
    bytes.resize(offset + (sets * size));
    workload.fill(operand, std::span(bytes).subspan(offset), options.seed + static_cast<uint64_t>(operand),
                  options.data);
  }
}

HostInputs::HostInputs(SharedWorkload workload, const InputOptions& options, SharedBlock weights,
                       SharedBlock activations)
    : workload_(std::move(workload)), blocks_{std::move(weights), std::move(activations)} {
  for (const Role role : kRoles) {
    SharedBlock& block = blocks_.at(static_cast<size_t>(role));
    if (!block) block = std::make_shared<HostBlock>(*workload_, role, options);
  }
}

Operands HostInputs::operands(std::span<const std::byte> result, uint64_t id_set) const {
  Operands operands;
  for (const SharedBlock& block : blocks_)
    block->layout.place(host_span(block->bytes).address + block->offset_of_set(id_set), operands);
  operands[Operand::d] = host_span(result);
  return operands;
}

}  // namespace anygemm::host::harness
