#include "tests/kernels/resident_case.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "tests/support/device.h"

namespace anygemm::test {

using namespace host;

namespace {

constexpr uint32_t kPoisonWord = 0xffffffff;

size_t index_of(Operand operand) { return static_cast<size_t>(operand); }

std::vector<std::byte> contents(const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.bytes());
  device().download(buffer, 0, bytes);
  return bytes;
}

bool is_poison(std::byte byte) { return byte == std::byte{0xff}; }

}  // namespace

ResidentCase::ResidentCase(const Case& test_case) : case_(test_case), problem_(test_case.problem()) {
  operands_ = test_case.operands_at([&](Operand operand) {
    Buffer& buffer = plain_.at(index_of(operand));
    if (buffer.address() != 0) return buffer.address();  // D, when it is also C.
    buffer = device().allocate(test_case.bytes(operand).size());
    device().upload(buffer, 0, test_case.bytes(operand));
    return buffer.address();
  });
}

uint64_t ResidentCase::pack(Operand operand) {
  const PreparedPacking packing = device().prepare_packing(case_.problem(), operand, Direction::pack);
  Buffer& buffer = packed_.at(index_of(operand));
  buffer = device().allocate(packing.packed_bytes + 2 * Case::kGuardBytes);
  device().fill(buffer, 0, buffer.bytes(), kPoisonWord);
  Operands operands = operands_;
  operands[Operand::d] = {buffer.address() + Case::kGuardBytes, packing.packed_bytes};
  device().run(packing.product, operands);
  const std::vector<std::byte> bytes = contents(buffer);
  CHECK(std::all_of(bytes.begin(), bytes.begin() + Case::kGuardBytes, is_poison));
  CHECK(std::all_of(bytes.end() - Case::kGuardBytes, bytes.end(), is_poison));

  (operand == Operand::a ? problem_.a : problem_.b) = packing.packed;
  operands_[operand] = operands[Operand::d];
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
      const Buffer& buffer = buffers.emplace_back(device().allocate(case_.bytes(output).size()));
      device().fill(buffer, 0, buffer.bytes(), turn == 0 ? 0 : kPoisonWord);
      operands[output] = buffer.span(case_.offset(output));
    }
    device().run(device().prepare_packing(case_.problem(), operand, Direction::unpack).product, operands);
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
  device().run(device().prepare(problem_, options), operands_);
}

std::vector<std::byte> ResidentCase::output() const { return contents(plain_.at(index_of(Operand::d))); }

void ResidentCase::check_output() const {
  const Verdict verdict = case_.verdict(output());
  INFO(verdict.message);
  CHECK(verdict.passed);
}

}  // namespace anygemm::test
