#include "host/tools/harness/resident_case.h"

#include <algorithm>

#include "host/tools/harness/device_work.h"
#include "host/tools/harness/guards.h"

namespace anygemm::host::cases {
namespace {

using harness::kPoisonWord;

size_t index_of(Operand operand) { return static_cast<size_t>(operand); }

}  // namespace

Verdict Output::verdict(const Case& test_case) const {
  Verdict result = test_case.verdict(bytes);
  result.message = kernel + ": " + result.message;
  if (!stray_write.empty()) {
    result.passed = false;
    result.message += "\nFAILED: bytes outside " + stray_write + " were written";
  }
  return result;
}

ResidentCase::ResidentCase(Device& device, const Case& test_case)
    : device_(device), case_(test_case), problem_(test_case.problem()) {
  operands_ = test_case.operands_at([&](Operand operand) {
    Buffer& buffer = plain_.at(index_of(operand));
    // D is asked for twice when it is also C.
    if (buffer.address() == 0) buffer = harness::uploaded(device, test_case.bytes(operand));
    return buffer.address();
  });
}

uint64_t ResidentCase::pack(Operand operand) {
  const CompiledPacking packing = device_.prepare_packing(case_.problem(), operand, Direction::pack);
  Buffer& buffer = packed_.at(index_of(operand));
  buffer = poisoned_between_guards(device_, packing.packed_bytes);
  harness::pack(device_, packing, operands_, inside_guards(buffer));
  if (!are_guards_whole(device_, buffer)) stray_write_ = "the packed " + std::string(operand_name(operand));

  (operand == Operand::a ? problem_.a : problem_.b) = packing.packed;
  operands_[operand] = inside_guards(buffer);
  if (operand == Operand::a && is_groupwise(problem_.a.type))
    operands_[Operand::a_scales] = operands_[Operand::a_zeros] = {};
  return packing.packed_bytes;
}

bool ResidentCase::unpacks_to_same_bytes(Operand operand) const {
  std::vector<Operand> outputs{operand};
  for (const Operand array : {Operand::a_scales, Operand::a_zeros}) {
    if (operand == Operand::a && is_groupwise(problem_.a.type) && is_used(case_.problem(), array))
      outputs.push_back(array);
  }
  // A byte that is unpacked comes out alike over both backgrounds, and one that is left alone does not.
  std::array<std::vector<std::byte>, 2> results;
  for (size_t turn = 0; turn < 2; ++turn) {
    Operands operands;
    operands[Operand::d] = operands_[operand];
    std::vector<Buffer> buffers;
    for (const Operand output : outputs) {
      const Buffer& buffer = buffers.emplace_back(
          harness::filled(device_, case_.bytes(output).size(), turn == 0 ? 0 : kPoisonWord));
      operands[output] = buffer.span(case_.offset(output));
    }
    device_.run(device_.prepare_packing(case_.problem(), operand, Direction::unpack).compiled, operands);
    for (const Buffer& buffer : buffers) {
      const std::vector<std::byte> bytes = contents(buffer);
      results.at(turn).insert(results.at(turn).end(), bytes.begin(), bytes.end());
    }
  }
  const std::array<uint64_t, 2> matrices = distinct_matrices(case_.problem(), operand);
  const MatrixView view = view_of(case_.problem(), operand);
  uint64_t missing = bytes_of(view.type, view.rows * view.columns) * matrices[0] * matrices[1];
  size_t at = 0;
  for (const Operand output : outputs) {
    if (output != operand) missing += extent_bytes(case_.problem(), output);
    for (const std::byte original : case_.bytes(output)) {
      const bool was_written = results[0][at] == results[1][at];
      if (was_written && results[0][at] != original) return false;
      if (was_written) --missing;
      ++at;
    }
  }
  return missing == 0;
}

void ResidentCase::run(const PlanOptions& options) const {
  device_.run(device_.prepare(problem_, options), operands_);
}

Output ResidentCase::run_guarded(const PlanOptions& options) const {
  const CompiledPlan compiled = device_.prepare(problem_, options);
  const Plan& plan = compiled.plan();
  Operands operands = operands_;
  Buffer workspace;
  if (plan.workspace_bytes != 0) {
    workspace = poisoned_between_guards(device_, plan.workspace_bytes);
    operands[Operand::workspace] = inside_guards(workspace);
  }
  device_.enqueue(compiled, operands);
  Output result{.bytes = output(), .kernel = plan.kernel, .stray_write = stray_write_};
  if (plan.workspace_bytes != 0 && !are_guards_whole(device_, workspace))
    result.stray_write = "the workspace";
  return result;
}

std::vector<std::byte> ResidentCase::output() const { return contents(plain_.at(index_of(Operand::d))); }

std::vector<std::byte> ResidentCase::contents(const Buffer& buffer) const {
  std::vector<std::byte> bytes(buffer.bytes());
  device_.download(buffer, 0, bytes);
  return bytes;
}

}  // namespace anygemm::host::cases
