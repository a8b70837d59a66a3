// Cuts a GEMM on host memory into pieces that fit the device's memory. It only computes shapes and offsets.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "host/managed/options.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// The operands that pass between the host and the device.
inline constexpr std::array kStagedOperands{Operand::a,       Operand::b,        Operand::c,
                                            Operand::d,       Operand::bias,     Operand::a_scales,
                                            Operand::a_zeros, Operand::b_scales, Operand::ids};

struct Interval {
  uint64_t first = 0;
  uint64_t count = 0;
  bool operator==(const Interval&) const = default;
};

// A part of a problem that is multiplied at one time. It has whole blocks and weight groups of a quantized A,
// and the same range of M and K from every expert.
struct Piece {
  Interval m;
  Interval n;
  Interval k;
  std::array<Interval, 2> batch;
};

// The part of one operand that a piece touches. A line is a row or a column, whichever is contiguous, and the
// lines lie end to end on the device. Axis 0 counts a matrix's lines; axes 1 and 2 count the stored batches.
struct Block {
  uint64_t offset = 0;  // In the host's operand. This and the strides are in bytes.
  uint64_t line_bytes = 0;
  std::array<uint64_t, 3> count{1, 1, 1};
  std::array<uint64_t, 3> stride{};

  [[nodiscard]] uint64_t packed_bytes() const;
  bool operator==(const Block&) const = default;
};

// `operand` is one of kStagedOperands. The block is empty for an operand that the problem does not use.
Block block_of(const Problem& problem, Operand operand, const Piece& piece);

// The problem that computes a piece from packed blocks. Where k is cut, all but the last piece leave partial
// sums at full precision in D, and all but the first take them as C.
Problem problem_of(const Problem& problem, const Piece& piece);

bool is_whole(const Problem& problem, const Piece& piece);
inline bool starts_sum(const Piece& piece) { return piece.k.first == 0; }
bool ends_sum(const Problem& problem, const Piece& piece);
// The size of the partial sums that pass from one piece to the next; zero if the piece has all of K.
uint64_t partial_sum_bytes(const Problem& problem, const Piece& piece);

// The total size of the buffers that a piece needs.
uint64_t footprint_bytes(const Problem& problem, const Piece& piece);

// The first and largest piece of a problem that is not empty, such that its blocks fit. k is cut last,
// because that alone changes the order of a sum. Throws Failure::out_of_memory if not one element fits.
Piece largest_piece(const Problem& problem, const MemoryLimits& limits);

// How a GEMM is cut so that the host can copy one panel while the device multiplies another.
struct Panels {
  uint64_t bytes = uint64_t{32} << 20U;  // The most that each operand of a panel should have.
  uint64_t least_side = 512;             // Below this a panel would not fill a large GPU.
};

// `largest`, cut by batches and then along one side, so that no byte is uploaded more often than before.
Piece first_panel(const Problem& problem, Piece largest, const Panels& panels);

// Covers the problem with pieces no larger than `largest`. Pieces that differ only in K are consecutive.
void for_each_piece(const Problem& problem, const Piece& largest,
                    const std::function<void(const Piece&)>& visit);

}  // namespace anygemm::host
