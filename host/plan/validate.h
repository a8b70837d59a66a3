#pragma once

#include <array>
#include <cstdint>

#include "host/plan/problem.h"
#include "host/plan/region.h"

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
  std::array<uint8_t, kOperandCount> alignment{};
  bool c_lies_like_d = false;       // So D may be C.
  bool unpacks = false;             // So D is read, and the other operands are written.
  std::array<Axes, 4> matrix_axes;  // Of A, B, C and D.
  Axes id_axes;

  // The part of D that a symmetric update touches.
  struct Triangle {
    uint64_t pitch = 0;
    uint32_t side = 0;  // Zero: all of D.
    uint8_t element_bytes = 0;
    bool ends_at_diagonal = false;  // Each line does; otherwise it starts there.
  };
  Triangle triangle;

  [[nodiscard]] Axes axes_of(Operand operand) const;
};

// Throws if two batches of a matrix that is written may overlap.
void check_batches_are_apart(const Problem& problem, Operand operand);

OperandNeeds operand_needs(const Problem& problem, uint64_t workspace_bytes = 0);

// Throws for an operand that is null, misaligned or too small, or that is written and collides with another.
void validate(const OperandNeeds& needs, const Operands& operands);

}  // namespace anygemm::host
