#pragma once

#include <cstdint>
#include <string>

#include "host/core/error.h"
#include "host/ops/gemm/problem.h"

// The checks that refuse a bad GEMM before it is planned, and what a valid one asks of its operands.
namespace anygemm::host {

// Shaders index M, N and K in 32 bits, with room to round up to a tile.
inline constexpr uint64_t kMaxDimension = uint64_t{1} << 31;

// Throws an Error that names the field at fault. Other functions take a Problem that has passed.
void validate(const Problem& problem);
// Throws for more than 2^20.
void validate_group_count(uint64_t count);

// Calls `work`, and adds the number of a grouped GEMM's group to the message of any Error.
template <typename Work>
auto in_group(size_t group, const Work& work) try {
  return work();
} catch (const Error& error) {
  throw Error(error.failure(), "group " + std::to_string(group) + ": " + error.what());
}

// Throws if two batches of a matrix that is written may overlap.
void check_batches_are_apart(const Problem& problem, Operand operand);

OperandNeeds operand_needs(const Problem& problem, uint64_t workspace_bytes = 0);

}  // namespace anygemm::host
