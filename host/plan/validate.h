#pragma once

#include <array>
#include <cstdint>

#include "host/plan/problem.h"

namespace anygemm::host {

// Shaders index rows, columns and depth in 32 bits, with room to round up to a tile.
inline constexpr uint64_t kMaxDimension = uint64_t{1} << 31;
inline constexpr uint64_t kWorkspaceAlignment = 16;

// Throws an Error that names the field at fault. Other functions take a Problem that has passed.
void validate(const Problem& problem);
// Throws for more than 2^20.
void validate_group_count(uint64_t count);

// What a product asks of the memory that it is given, worked out once so that each check is cheap.
struct OperandNeeds {
  std::array<uint64_t, kOperandCount> bytes{};  // Zero: the operand is not used.
  std::array<uint64_t, kOperandCount> alignment{};
  bool c_lies_like_d = false;  // So D may be C.
};

OperandNeeds operand_needs(const Problem& problem, uint64_t workspace_bytes = 0);

// Throws for an operand that is null, misaligned or too small, or that is written and collides with another.
void validate(const OperandNeeds& needs, const Operands& operands);

}  // namespace anygemm::host
