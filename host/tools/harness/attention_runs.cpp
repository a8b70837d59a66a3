#include "host/tools/harness/attention_runs.h"

#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/tools/harness/device_work.h"
#include "host/tools/harness/guards.h"

namespace anygemm::host::cases {
namespace {

constexpr uint64_t kSlotBytes = uint64_t{1} << 20U;
// The operands' ranges take in whatever lies between the two buffers, so the workspace goes below them.
constexpr uint64_t kWorkspaceBytes = uint64_t{16} << 20U;

}  // namespace

ResidentAttention::ResidentAttention(Device& device, const AttentionCase& test_case, const Plan& plan)
    : device_(device),
      kernel_(plan.kernel),
      workspace_(poisoned_between_guards(device, plan.workspace_bytes)) {
  for (const Operand operand : kAttentionOperands)
    buffers_.at(static_cast<size_t>(operand)) = harness::uploaded(device, test_case.bytes(operand));
  operands_ = test_case.operands_at(
      [&](Operand operand) { return buffers_.at(static_cast<size_t>(operand)).address(); });
  operands_[Operand::workspace] = inside_guards(workspace_);
}

Output ResidentAttention::output() const {
  const Buffer& buffer = buffers_.at(static_cast<size_t>(Operand::d));
  Output output{.bytes = std::vector<std::byte>(buffer.bytes()), .kernel = kernel_};
  device_.download(buffer, 0, output.bytes);
  if (!are_guards_whole(device_, workspace_)) output.stray_write = "the workspace";
  return output;
}

Output run_guarded(Device& device, const AttentionCase& test_case, const PlanOptions& options) {
  const CompiledPlan compiled = device.prepare(test_case.attention(), options);
  const ResidentAttention resident(device, test_case, compiled.plan());
  device.enqueue(compiled, resident.operands());
  return resident.output();
}

Attention in_halves(Attention attention, SplitAxis axis) {
  attention.has_mask = true;
  if (axis == &TensorDesc::batch_stride) attention.batches = attention.mask_batches = 2;
  if (axis == &TensorDesc::head_stride) attention.heads = attention.key_heads = attention.mask_heads = 2;
  if (axis == &TensorDesc::row_stride) attention.queries = attention.keys = 2;
  if (axis == &TensorDesc::element_stride) attention.key_dim = attention.value_dim = attention.keys = 2;
  for (const auto& [tensor, operand] : tensors_of(attention)) {
    const TensorShape shape = shape_of(attention, operand);
    uint64_t stride = 1;
    for (const auto& [inner, count] : {std::pair{&TensorDesc::element_stride, shape.elements},
                                       {&TensorDesc::row_stride, shape.rows},
                                       {&TensorDesc::head_stride, shape.heads},
                                       {&TensorDesc::batch_stride, shape.batches}}) {
      if (inner != axis) tensor->*inner = std::exchange(stride, stride * count);
    }
    tensor->*axis = stride;
  }
  return attention;
}

Attention spread_apart(Attention attention, SplitAxis axis, uint64_t distance) {
  for (const auto& [tensor, operand] : tensors_of(attention)) {
    const TypeInfo& type = info(tensor->type);
    tensor->*axis = round_up(divide_up(distance, type.bytes), 8) * type.length;
  }
  return attention;
}

Output run_far_apart(Device& device, const AttentionCase& test_case, SplitAxis axis,
                     std::span<const Buffer> buffers, const PlanOptions& options) {
  const uint64_t distance = buffers[1].address() - buffers[0].address();
  const Attention spread = spread_apart(test_case.attention(), axis, distance);
  const auto half_of = [&](Operand operand, auto& bytes, size_t which) {
    const uint64_t size = extent_bytes(test_case.attention(), operand) / 2;
    if (size > kSlotBytes / 2) throw Error(Failure::invalid_argument, "half of an operand must fit its slot");
    return std::span(bytes).subspan(test_case.offset(operand) + (which * size), size);
  };
  const auto place_of = [&](Operand operand, size_t which) {
    const TensorDesc& tensor = tensor_of(spread, operand);
    return kWorkspaceBytes + (static_cast<uint64_t>(operand) * kSlotBytes) +
           (which * (bytes_of(tensor.type, tensor.*axis) - distance));
  };
  Operands operands;
  for (const Operand operand : kAttentionTensors) {
    for (size_t which = 0; which < 2; ++which)
      device.upload(buffers[which], place_of(operand, which),
                    half_of(operand, test_case.bytes(operand), which));
    operands[operand] = {buffers[0].address() + place_of(operand, 0), extent_bytes(spread, operand)};
  }
  operands[Operand::workspace] = {buffers[0].address(), kWorkspaceBytes};
  const CompiledPlan compiled = device.prepare(spread, options);
  device.run(compiled, operands);

  Output output{.bytes = test_case.bytes(Operand::d), .kernel = compiled.plan().kernel};
  for (size_t which = 0; which < 2; ++which)
    device.download(buffers[which], place_of(Operand::d, which), half_of(Operand::d, output.bytes, which));
  return output;
}

}  // namespace anygemm::host::cases
