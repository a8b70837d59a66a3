#include "host/tools/harness/harness.h"

#include <algorithm>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host::harness {
namespace {

constexpr uint64_t kVectorBytes = 16;
// Copies lie in buffers of at most this size, so that they can fill nearly all of a device's memory.
constexpr uint64_t kSlabBytes = uint64_t{256} << 20U;

std::optional<CompiledPacking> packing_of(Device& device, const Workload& workload, Role role) {
  const std::optional<PackingRequest> request = workload.packing(role);
  if (!request) return std::nullopt;
  return device.prepare_packing(request->problem, request->operand, request->direction);
}

// Writes `count` copies of `source`, `stride` bytes apart, in submissions that fit the time budget.
void replicate(Device& device, const Buffer& source, const Buffer& destination, uint64_t stride,
               uint64_t count) {
  const auto copy_buffer =
      ANYGEMM_FIND(entry_points(device.handles().physical_device, device.handles().device), vkCmdCopyBuffer);
  const double seconds_each = memory_seconds(device, 2 * stride);
  const double fitting = kBudgetShare * device.limits().submission_seconds / seconds_each;
  const auto at_once = static_cast<uint64_t>(std::clamp(fitting, 1.0, static_cast<double>(count)));
  for (uint64_t first = 0; first < count; first += at_once) {
    const uint64_t end = std::min(first + at_once, count);
    const auto record = [&](VkCommandBuffer commands) {
      for (uint64_t copy = first; copy < end; ++copy) {
        const VkBufferCopy region{.dstOffset = copy * stride, .size = source.bytes()};
        copy_buffer(commands, source.handle(), destination.handle(), 1, &region);
      }
    };
    device.submit(record, seconds_each * static_cast<double>(end - first));
  }
}

void grow(Device& device, Buffer& buffer, uint64_t bytes) {
  if (buffer.bytes() >= bytes) return;
  buffer = {};
  buffer = device.allocate(round_up(bytes, kVectorBytes));
}

}  // namespace

DeviceBlock::DeviceBlock(Device& device, const HostBlock& source,
                         const std::optional<CompiledPacking>& packing)
    : layout_(source.layout) {
  if (source.bytes.empty()) return;
  Buffer buffer = uploaded(device, source.bytes);
  if (packing) {
    Buffer packed = device.allocate(packing->packed_bytes);
    Operands plain;
    layout_.place(buffer.address(), plain);
    pack(device, *packing, plain, packed.span());
    buffer = std::move(packed);
    layout_ = {};
    layout_.offsets[std::get<PackingRequest>(packing->compiled.request()).operand].bytes = buffer.bytes();
  }
  for (uint64_t set = 0; set < source.sets; ++set)
    addresses_.push_back(buffer.address() + source.offset_of_set(set));
  buffers_.push_back(std::make_shared<Buffer>(std::move(buffer)));
}

DeviceBlock::DeviceBlock(Device& device, const HostInputs& inputs, Role role)
    : DeviceBlock(device, *inputs.block(role), packing_of(device, inputs.workload(), role)) {}

void DeviceBlock::add_copies(Device& device, uint64_t count) {
  const uint64_t stride = round_up(original().bytes(), kBlockAlignment);
  const uint64_t most_in_slab =
      std::max<uint64_t>(std::min(kSlabBytes, device.memory_limits().allocation_bytes) / stride, 1);
  for (uint64_t done = 0; done < count; done += most_in_slab) {
    const uint64_t in_slab = std::min(count - done, most_in_slab);
    try {
      buffers_.push_back(std::make_shared<Buffer>(device.allocate(in_slab * stride)));
    } catch (const Error& error) {
      // One slab goes back, since the driver needs memory for its commands.
      if (error.failure() == Failure::out_of_memory && done != 0) {
        addresses_.resize(addresses_.size() - most_in_slab);
        buffers_.pop_back();
      }
      throw;
    }
    const Buffer& slab = *buffers_.back();
    replicate(device, original(), slab, stride, in_slab);
    for (uint64_t copy = 0; copy < in_slab; ++copy) addresses_.push_back(slab.address() + (copy * stride));
  }
}

void DeviceBlock::place(uint64_t run, Operands& operands) const {
  if (!addresses_.empty()) layout_.place(addresses_[run % addresses_.size()], operands);
}

DeviceInputs::DeviceInputs(Device& device, const HostInputs& inputs, DeviceBlock weights,
                           DeviceBlock activations)
    : blocks{std::move(weights), std::move(activations)}, result_bytes(inputs.workload().bytes(Operand::d)) {
  for (const Role role : kRoles) {
    if ((*this)[role].copies() == 0) (*this)[role] = DeviceBlock(device, inputs, role);
  }
}

void Harness::load(DeviceInputs inputs) {
  inputs_ = std::move(inputs);
  grow(*device_, result_, inputs_.result_bytes);
}

void Harness::reserve_workspace(const Plan& plan) { grow(*device_, workspace_, plan.workspace_bytes); }

Operands Harness::operands(uint64_t run) const {
  Operands operands;
  for (const DeviceBlock& block : inputs_.blocks) block.place(run, operands);
  operands[Operand::d] = result_.span();
  if (workspace_.bytes() != 0) operands[Operand::workspace] = workspace_.span();
  return operands;
}

double Harness::run_for_check(const CompiledPlan& compiled) {
  const auto poison = [&](const Buffer& buffer, uint64_t used) {
    const uint64_t bytes = std::min(round_up(used, kVectorBytes), buffer.bytes());
    if (bytes != 0) device_->fill(buffer, 0, bytes, kPoisonWord);
  };
  poison(result_, inputs_.result_bytes);
  poison(workspace_, compiled.plan().workspace_bytes);
  Operands first = operands(0);
  const DeviceBlock& weights = inputs_[Role::weights];
  weights.place(weights.copies() - 1, first);
  return run_once(*device_, compiled, first);
}

}  // namespace anygemm::host::harness
