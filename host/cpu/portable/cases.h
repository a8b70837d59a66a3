// Builds the problems of cases.txt, whose portable results have committed hashes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

struct PortableCase {
  std::string name;  // FAMILY/DATA
  Problem problem;
  // Empty for an operand that the problem does not use. D's hold a filler.
  std::array<std::vector<std::byte>, kOperandCount> operand_bytes;
  uint64_t expected_hash = 0;

  [[nodiscard]] const std::vector<std::byte>& bytes(Operand operand) const {
    return operand_bytes.at(static_cast<size_t>(operand));
  }
  // The case's own inputs, and the output in `d_bytes`, which is as long as bytes(Operand::d).
  [[nodiscard]] Operands host_operands(std::span<std::byte> d_bytes) const;
};

// A family's cases are neighbours. They share shape, types, layouts and the epilogue's operands, and so their
// pipelines, but for those named alpha-zero, which read no A or B.
std::vector<std::string> portable_case_names();

// Both throw Error for an unknown name. The second draws the inputs, in about a millisecond.
Problem portable_problem(std::string_view name);
PortableCase portable_case(std::string_view name);

// 64-bit FNV-1a of the little-endian bytes of D's elements: by outer batch, inner batch, row, then column. So
// it does not depend on D's layout.
uint64_t output_hash(const Problem& problem, std::span<const std::byte> d_bytes);

}  // namespace anygemm::host
