#include "host/runtime/pieces.h"

#include <algorithm>
#include <string>

#include "host/error.h"
#include "host/plan/arithmetic.h"
#include "host/runtime/memory.h"

namespace anygemm::host {
namespace {

// Below this many rows or columns a kernel wastes most of its tile, so k is cut instead.
constexpr uint64_t kThinSide = 16;
// Cuts fall on multiples of this while they can, so that only the last piece has ragged tiles.
constexpr uint64_t kCutMultiple = 128;

Type sum_type(const Problem& problem) { return problem.d.type == Type::f64 ? Type::f64 : Type::f32; }

bool has_contiguous_rows(const MatrixView& view) { return view.column_stride == 1; }

Interval stored_batches(const MatrixView& view, size_t axis, const Interval& batches) {
  if (view.batch_stride.at(axis) == 0) return {0, 1};
  const uint64_t first = batches.first / view.batch_divisor.at(axis);
  const uint64_t last = (batches.first + batches.count - 1) / view.batch_divisor.at(axis);
  return {first, last - first + 1};
}

Block matrix_block(const Problem& problem, Operand operand, const Piece& piece) {
  const MatrixView view = view_of(problem, operand);
  const Interval rows = operand == Operand::b ? piece.k : piece.m;
  const Interval columns = operand == Operand::a ? piece.k : piece.n;
  const bool by_rows = has_contiguous_rows(view);
  const uint64_t bytes = element_bytes(view.type);
  Block block{.offset = (rows.first * view.row_stride + columns.first * view.column_stride) * bytes,
              .line_bytes = (by_rows ? columns.count : rows.count) * bytes};
  block.count[0] = by_rows ? rows.count : columns.count;
  block.stride[0] = (by_rows ? view.row_stride : view.column_stride) * bytes;
  for (size_t axis = 0; axis < 2; ++axis) {
    const Interval stored = stored_batches(view, axis, piece.batch.at(axis));
    block.count.at(axis + 1) = stored.count;
    block.stride.at(axis + 1) = view.batch_stride.at(axis) * bytes;
    block.offset += stored.first * block.stride.at(axis + 1);
  }
  return block;
}

MatrixDesc packed_desc(const Problem& problem, Operand operand, const Piece& piece) {
  const MatrixView view = view_of(problem, operand);
  MatrixDesc desc{.type = view.type,
                  .layout = has_contiguous_rows(view) ? Layout::row_major : Layout::column_major};
  if (!is_used(problem, operand)) return desc;
  const Block block = matrix_block(problem, operand, piece);
  uint64_t elements = block.line_bytes / element_bytes(view.type) * block.count[0];
  for (size_t axis = 0; axis < 2; ++axis) {
    if (block.count.at(axis + 1) == 1) continue;
    desc.batch_stride.at(axis) = elements;
    desc.batch_divisor.at(axis) = view.batch_divisor.at(axis);
    elements *= block.count.at(axis + 1);
  }
  return desc;
}

uint64_t depth_of(const Problem& problem) { return is_used(problem, Operand::a) ? problem.k : 0; }

// What a piece's buffers take of the device's memory.
struct Footprint {
  uint64_t a = 0;
  uint64_t b = 0;
  uint64_t output = 0;  // The largest of the others.
  uint64_t total = 0;
};

Footprint footprint_of(const Problem& problem, const Piece& piece) {
  Footprint footprint;
  const auto add = [&](uint64_t& largest, uint64_t bytes) {
    if (bytes == 0) return;
    largest = std::max(largest, allocation_bytes(bytes));
    footprint.total = saturating_sum(footprint.total, allocation_bytes(bytes));
  };
  add(footprint.a, block_of(problem, Operand::a, piece).packed_bytes());
  add(footprint.b, block_of(problem, Operand::b, piece).packed_bytes());
  for (const Operand operand : {Operand::c, Operand::d, Operand::bias}) {
    add(footprint.output, block_of(problem, operand, piece).packed_bytes());
  }
  add(footprint.output, partial_sum_bytes(problem, piece));
  return footprint;
}

bool fits(const Problem& problem, const Piece& piece, const MemoryLimits& limits) {
  const Footprint footprint = footprint_of(problem, piece);
  return std::max({footprint.a, footprint.b, footprint.output}) <= limits.allocation_bytes &&
         footprint.total <= limits.total_bytes;
}

void halve(Interval& range) {
  const uint64_t half = divide_up(range.count, 2);
  range.count = half > kCutMultiple ? round_up(half, kCutMultiple) : half;
}

// The dimension to halve so that the largest buffer shrinks; failing that, any that is still above 1.
Interval& dimension_to_cut(const Problem& problem, Piece& piece) {
  const Footprint footprint = footprint_of(problem, piece);
  Interval& longer_side = piece.m.count >= piece.n.count ? piece.m : piece.n;
  if (footprint.output >= std::max(footprint.a, footprint.b))
    return longer_side.count > 1 ? longer_side : piece.k;
  Interval& side = footprint.a >= footprint.b ? piece.m : piece.n;
  return side.count > kThinSide || side.count > piece.k.count ? side : piece.k;
}

// A piece's batches share operands as the problem's do only if it starts where a shared group does, or stays
// within one group.
Interval batches_from(const Problem& problem, size_t axis, uint64_t first, uint64_t most) {
  uint64_t count = std::min(most, problem.batch_count.at(axis) - first);
  for (const Operand operand : {Operand::a, Operand::b, Operand::c}) {
    if (!is_used(problem, operand)) continue;
    const MatrixView view = view_of(problem, operand);
    const uint64_t into_group = first % view.batch_divisor.at(axis);
    if (into_group != 0 && view.batch_stride.at(axis) != 0) {
      count = std::min(count, view.batch_divisor.at(axis) - into_group);
    }
  }
  return {first, count};
}

Interval range_from(uint64_t first, uint64_t most, uint64_t end) {
  return {first, std::min(most, end - first)};
}

}  // namespace

uint64_t Block::packed_bytes() const {
  return saturating_product(saturating_product(line_bytes, count[0]), saturating_product(count[1], count[2]));
}

Block block_of(const Problem& problem, Operand operand, const Piece& piece) {
  if (!is_used(problem, operand)) return {};
  if (operand != Operand::bias) return matrix_block(problem, operand, piece);
  const Interval range = problem.bias == Bias::per_row ? piece.m : piece.n;
  const uint64_t bytes = element_bytes(problem.bias_type);
  return {.offset = range.first * bytes, .line_bytes = range.count * bytes};
}

bool ends_sum(const Problem& problem, const Piece& piece) {
  return piece.k.first + piece.k.count == depth_of(problem);
}

uint64_t partial_sum_bytes(const Problem& problem, const Piece& piece) {
  if (piece.k.count == depth_of(problem)) return 0;
  const uint64_t elements =
      block_of(problem, Operand::d, piece).packed_bytes() / element_bytes(problem.d.type);
  return saturating_product(elements, element_bytes(sum_type(problem)));
}

Problem problem_of(const Problem& problem, const Piece& piece) {
  Problem part = problem;
  part.m = piece.m.count;
  part.n = piece.n.count;
  part.k = piece.k.count;
  part.batch_count = {piece.batch[0].count, piece.batch[1].count};
  part.a = packed_desc(problem, Operand::a, piece);
  part.b = packed_desc(problem, Operand::b, piece);
  part.c = packed_desc(problem, Operand::c, piece);
  part.d = packed_desc(problem, Operand::d, piece);

  MatrixDesc sums = part.d;
  sums.type = sum_type(problem);
  if (!starts_sum(piece)) {
    part.c = sums;
    part.beta = 1;
  }
  if (!ends_sum(problem, piece)) {
    part.d = sums;
    part.bias = Bias::none;
    part.activation = Activation::none;
  }
  return part;
}

uint64_t footprint_bytes(const Problem& problem, const Piece& piece) {
  return footprint_of(problem, piece).total;
}

Piece largest_piece(const Problem& problem, const MemoryLimits& limits) {
  Piece piece{
      .m = {0, problem.m}, .n = {0, problem.n}, .k = {0, depth_of(problem)}, .batch = {{{0, 1}, {0, 1}}}};
  while (!fits(problem, piece, limits)) {
    Interval& range = dimension_to_cut(problem, piece);
    if (range.count <= 1) {
      throw Error(Failure::out_of_memory,
                  "out of device memory: not even the smallest piece of the product fits in " +
                      std::to_string(std::min(limits.total_bytes, limits.allocation_bytes)) + " bytes");
    }
    halve(range);
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    piece.batch.at(axis).count = problem.batch_count.at(axis);
    while (!fits(problem, piece, limits)) halve(piece.batch.at(axis));
  }
  return piece;
}

void for_each_piece(const Problem& problem, const Piece& largest,
                    const std::function<void(const Piece&)>& visit) {
  Piece piece;
  const auto visit_depths = [&] {
    piece.k = range_from(0, largest.k.count, depth_of(problem));
    visit(piece);
    while (!ends_sum(problem, piece)) {
      piece.k = range_from(piece.k.first + piece.k.count, largest.k.count, depth_of(problem));
      visit(piece);
    }
  };
  // Batches go inside rows and columns, so that a block of weights that they share is uploaded once.
  const auto visit_batches = [&] {
    for (uint64_t outer = 0; outer < problem.batch_count[1]; outer += piece.batch[1].count) {
      piece.batch[1] = batches_from(problem, 1, outer, largest.batch[1].count);
      for (uint64_t inner = 0; inner < problem.batch_count[0]; inner += piece.batch[0].count) {
        piece.batch[0] = batches_from(problem, 0, inner, largest.batch[0].count);
        visit_depths();
      }
    }
  };
  for (uint64_t row = 0; row < problem.m; row += piece.m.count) {
    piece.m = range_from(row, largest.m.count, problem.m);
    for (uint64_t column = 0; column < problem.n; column += piece.n.count) {
      piece.n = range_from(column, largest.n.count, problem.n);
      visit_batches();
    }
  }
}

}  // namespace anygemm::host
