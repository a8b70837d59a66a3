#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "host/plan/region.h"

// The memory that a plan runs on. A plan holds no address: it names operands, says what it needs of each, and
// is given their addresses when it is recorded.
namespace anygemm::host {

// The fields of anygemm_operands. Each operation says what it keeps in which.
enum class Operand : uint32_t {
  a,
  b,
  c,
  d,
  bias,
  workspace,
  marks,
  a_scales,
  a_zeros,
  b_scales,
  ids,
  mask,
  sinks,
  norm_weights,
  expert_weights,
  residual,
  result
};
inline constexpr size_t kOperandCount = 17;
std::string_view operand_name(Operand operand);

inline constexpr uint64_t kWorkspaceAlignment = 16;

// Device or host memory: the first byte of an operand, and how many may be touched from there.
struct Span {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

struct Operands {
  std::array<Span, kOperandCount> spans{};
  std::span<const std::byte> arguments{};  // Of a custom kernel. They are copied into its push constants.

  Span& operator[](Operand operand) { return spans.at(static_cast<size_t>(operand)); }
  const Span& operator[](Operand operand) const { return spans.at(static_cast<size_t>(operand)); }
};

// What a plan asks of its operands, worked out once so that each check is cheap.
struct OperandNeeds {
  std::array<uint64_t, kOperandCount> bytes{};  // Zero: the operand is not used.
  std::array<uint8_t, kOperandCount> alignment{};
  uint8_t argument_bytes = 0;
  bool c_lies_like_d = false;       // So D may be C.
  bool unpacks = false;             // So D is read, and the other operands are written.
  bool is_attention = false;        // So messages say what A, B, C and D hold.
  std::array<Axes, 4> matrix_axes;  // Of A, B, C and D.
  Axes id_axes;                     // Or of the mask.

  // The part of D that a symmetric update touches. A line is a row or a column, whichever is contiguous.
  struct Triangle {
    uint64_t stride = 0;
    uint32_t side = 0;  // Zero: all of D.
    uint8_t element_bytes = 0;
    bool ends_at_diagonal = false;  // Each line does; otherwise it starts there.
  };
  Triangle triangle;

  [[nodiscard]] Axes axes_of(Operand operand) const;
  [[nodiscard]] std::string name_of(Operand operand) const;
};

// Throws for an operand that is null, misaligned or too small, or that is written and collides with another.
void validate(const OperandNeeds& needs, const Operands& operands);

}  // namespace anygemm::host
