#include "host/tools/harness/far_apart.h"

#include <algorithm>
#include <memory>
#include <new>

#include "host/core/error.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::cases {
namespace {

constexpr uint64_t kGibibyte = uint64_t{1} << 30U;
// Large enough for the allocator to give each its own memory, and so a fresh range of addresses.
constexpr uint64_t kBufferBytes = uint64_t{160} << 20U;
constexpr uint64_t kSlotBytes = 8192;
// The operands' ranges take in whatever lies between the two buffers, so the workspace goes below them.
constexpr uint64_t kWorkspaceBytes = 65536;

uint64_t slot_of(Operand operand) { return kWorkspaceBytes + static_cast<uint64_t>(operand) * kSlotBytes; }

std::vector<Buffer> spread_buffers(Device& device, uint64_t distance, bool is_software) {
  // On a GPU the buffers in between spread the addresses. SwiftShader would clear every one of them, but a
  // software driver's addresses are the host's, so there host memory that is never touched does it for free.
  std::vector<std::unique_ptr<std::byte[]>> host_ballast;
  std::vector<Buffer> buffers;
  while (buffers.size() * kBufferBytes < distance + kGibibyte) {
    buffers.push_back(device.allocate(kBufferBytes));
    const auto [lowest, highest] = std::ranges::minmax_element(buffers, {}, &Buffer::address);
    if (lowest != highest && highest->address() - lowest->address() >= distance) {
      std::vector<Buffer> pair;
      pair.push_back(std::move(*lowest));
      pair.push_back(std::move(*highest));
      return pair;
    }
    while (is_software && host_ballast.size() * kGibibyte < distance) {
      host_ballast.push_back(std::make_unique_for_overwrite<std::byte[]>(kGibibyte));
    }
  }
  return {};
}

}  // namespace

std::vector<Buffer> far_apart_buffers(Device& device, uint64_t distance) {
  const DeviceListing& listing = device.listing();
  const DeviceKind kind = listing.facts.kind;
  // Memory that the device shares with the computer must not be taken from under the user.
  const uint64_t needed = (kind == DeviceKind::discrete ? 1 : 2) * (distance + 2 * kGibibyte);
  if (kind != DeviceKind::software && listing.memory_bytes < needed) return {};
  try {
    return spread_buffers(device, distance, kind == DeviceKind::software);
  } catch (const Error& error) {
    if (error.failure() != Failure::out_of_memory) throw;
    return {};
  } catch (const std::bad_alloc&) {
    return {};
  }
}

std::vector<Problem> problems_in_halves() {
  Problem batched = dense_problem(33, 17, 40, Type::f16);
  batched.batch_count = {1, 2};
  batched.a.batch_stride[1] = batched.m * batched.k;
  batched.b.batch_stride[1] = batched.n * batched.k;
  batched.c.batch_stride[1] = batched.d.batch_stride[1] = batched.m * batched.n;
  std::vector problems{batched, dense_problem(2, 2, 300, Type::f16),
                       dense_problem(40, 2, 2, Type::f16, {false, false, true})};
  for (Problem& problem : problems) problem.beta = 1;
  return problems;
}

Problem spread_apart(Problem problem, uint64_t distance) {
  for (MatrixDesc* desc : {&problem.a, &problem.b, &problem.c, &problem.d}) {
    (problem.batch_count[1] == 2 ? desc->batch_stride[1] : desc->leading_dimension) =
        distance / element_bytes(desc->type);
  }
  return problem;
}

Output run_far_apart(Device& device, const Case& test_case, std::span<const Buffer> buffers,
                     const PlanOptions& options) {
  const uint64_t distance = buffers[1].address() - buffers[0].address();
  const auto half_of = [&](Operand operand, auto& bytes, size_t which) {
    const uint64_t size = extent_bytes(test_case.problem(), operand) / 2;
    if (size > kSlotBytes) throw Error(Failure::invalid_argument, "half of an operand must fit its slot");
    return std::span(bytes).subspan(test_case.offset(operand) + which * size, size);
  };
  Operands operands;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d}) {
    for (size_t which = 0; which < 2; ++which) {
      const std::span half = half_of(operand, test_case.bytes(operand), which);
      device.upload(buffers[which], slot_of(operand), half);
      operands[operand] = {buffers[0].address() + slot_of(operand), distance + half.size()};
    }
  }
  operands[Operand::workspace] = {buffers[0].address(), kWorkspaceBytes};
  const CompiledPlan compiled = device.prepare(spread_apart(test_case.problem(), distance), options);
  device.run(compiled, operands);

  Output output{.bytes = test_case.bytes(Operand::d), .kernel = compiled.plan().kernel};
  for (size_t which = 0; which < 2; ++which)
    device.download(buffers[which], slot_of(Operand::d), half_of(Operand::d, output.bytes, which));
  return output;
}

}  // namespace anygemm::host::cases
