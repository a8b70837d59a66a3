// The cases of operation_cases.txt: the portable operations beside the GEMM, with their committed hashes.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "host/cpu/portable/case_lines.h"
#include "host/ops/attention/problem.h"

namespace anygemm::host {

// A family's cases are neighbours, and share their pipelines.
const std::vector<CaseLine>& operation_cases();
// Those of training_cases.txt, which no device computes.
const std::vector<CaseLine>& training_cases();

// [lines][length] elements by the key's recipe. Those of a quantized type are drawn as bytes, and then get
// the factors of the recipe `d`.
std::vector<std::byte> drawn_bytes(const CaseLine& line, std::string_view key, Type type, uint64_t lines,
                                   uint64_t length);

// For a case whose `op` is attention. All its tensors are dense, and a hash is that of the output's bytes.
Attention attention_of(const CaseLine& line);
// By operand. The output holds a filler.
std::array<std::vector<std::byte>, kOperandCount> attention_operands_of(const CaseLine& line);

}  // namespace anygemm::host
