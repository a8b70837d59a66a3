#include "host/tools/cli/packed_product.h"

#include <map>

namespace anygemm::host {

HostGemmReport multiply_with_packed_a(Device& device, LoadedProduct& loaded, const PlanOptions& options) {
  Problem problem = loaded.problem;
  if (!is_used(problem, Operand::a))
    return multiply_on_host_memory(device, problem, loaded.operands(), options);
  const CompiledPacking packing = device.prepare_packing(problem, Operand::a, Direction::pack);
  problem.a = packing.packed;
  const CompiledPlan product = device.prepare(problem, options);

  std::map<Operand, Buffer> inputs;
  Operands operands;
  for (const auto& [operand, array] : loaded.inputs) {
    const Buffer& buffer = inputs[operand] = device.allocate(array.bytes.size());
    device.upload(buffer, 0, array.bytes);
    operands[operand] = buffer.span();
  }
  const Buffer packed = device.allocate(packing.packed_bytes);
  operands[Operand::d] = packed.span();
  device.run(packing.product, operands);
  inputs.erase(Operand::a);

  const Buffer result = device.allocate(loaded.result.bytes.size());
  operands[Operand::a] = packed.span();
  operands[Operand::d] = result.span();
  const double seconds = device.run(product, operands);
  device.download(result, 0, loaded.result.bytes);
  return {.kernel = product.plan().kernel, .device_seconds = seconds, .pieces = 1};
}

}  // namespace anygemm::host
