#include "host/managed/streaming/pieces.h"

#include <algorithm>
#include <bit>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/managed/vulkan/memory.h"

namespace anygemm::host {
namespace {

// Below this many rows or columns a kernel wastes most of its tile, so k is cut instead.
constexpr uint64_t kThinSide = 16;
// Cuts fall on multiples of this while they can, so that only the last piece has ragged tiles.
constexpr uint64_t kCutMultiple = 128;

Type partial_sum_type(const Problem& problem) {
  return problem.d.type == Type::f64 || problem.d.type == Type::i32 ? problem.d.type : Type::f32;
}

bool has_contiguous_rows(const MatrixView& view) { return view.column_stride == 1; }

// The batches of a piece as an operand counts them: B's may repeat with a period, and A's may be experts.
Interval own_batches(const Problem& problem, Operand operand, size_t axis, const Interval& batches) {
  const Routing& routing = problem.routing;
  if (routing.experts == 0 || axis != 0) return batches;
  if (operand == Operand::a) return {0, routing.experts};
  if (operand != Operand::b || routing.b_period == 0) return batches;
  const uint64_t first = batches.first % routing.b_period;
  return {first, std::min(batches.count, routing.b_period - first)};
}

// Sets the block's batch axes. They follow those of `matrix`, but `strides` bytes apart.
void add_batches(Block& block, const Problem& problem, Operand matrix, const Piece& piece,
                 const std::array<uint64_t, 2>& strides) {
  const MatrixView view = view_of(problem, matrix);
  for (size_t axis = 0; axis < 2; ++axis) {
    if (view.batch_stride.at(axis) == 0) continue;
    const Interval batches = own_batches(problem, matrix, axis, piece.batch.at(axis));
    const uint64_t first = batches.first / view.batch_divisor.at(axis);
    const uint64_t last = (batches.first + batches.count - 1) / view.batch_divisor.at(axis);
    block.count.at(axis + 1) = last - first + 1;
    block.stride.at(axis + 1) = strides.at(axis);
    block.offset += first * strides.at(axis);
  }
}

Block matrix_block(const Problem& problem, Operand operand, const Piece& piece) {
  const MatrixView view = view_of(problem, operand);
  const Interval rows = operand == Operand::b ? piece.k : piece.m;
  const Interval columns = operand == Operand::a ? piece.k : piece.n;
  const bool by_rows = has_contiguous_rows(view);
  const auto bytes = [&](uint64_t elements) { return bytes_of(view.type, elements); };
  Block block{.offset = bytes(rows.first * view.row_stride + columns.first * view.column_stride),
              .line_bytes = bytes(by_rows ? columns.count : rows.count)};
  block.count[0] = by_rows ? rows.count : columns.count;
  block.stride[0] = bytes(by_rows ? view.row_stride : view.column_stride);
  add_batches(block, problem, operand, piece, {bytes(view.batch_stride[0]), bytes(view.batch_stride[1])});
  return block;
}

// For scales or zero points, which are [matrix][row of A or column of B][weight group].
Block side_array_block(const Problem& problem, Operand operand, const Piece& piece) {
  const bool is_of_a = operand != Operand::b_scales;
  const Operand matrix = is_of_a ? Operand::a : Operand::b;
  Interval lines = is_of_a ? piece.m : piece.n;
  uint64_t matrix_lines = is_of_a ? problem.m : problem.n;
  uint64_t bytes = sizeof(float);
  uint64_t groups_per_line = 1;
  Interval groups{0, 1};
  if (is_groupwise(problem.a.type)) {
    bytes = operand == Operand::a_zeros ? 1 : element_bytes(problem.groups.scale_type);
    groups_per_line = group_count(problem);
    lines = {problem.groups.array_row(lines.first), problem.groups.array_rows(lines.count)};
    matrix_lines = problem.groups.array_rows(matrix_lines);
    if (const uint64_t size = problem.groups.size; size != 0)
      groups = {piece.k.first / size, piece.k.count / size};
  }
  Block block{.offset = (lines.first * groups_per_line + groups.first) * bytes,
              .line_bytes = groups.count * bytes};
  block.count[0] = lines.count;
  block.stride[0] = groups_per_line * bytes;
  const uint64_t matrix_bytes = matrix_lines * block.stride[0];
  add_batches(block, problem, matrix, piece,
              {matrix_bytes, matrix_bytes * distinct_matrices(problem, matrix)[0]});
  return block;
}

Block bias_block(const Problem& problem, const Piece& piece) {
  const Interval range = problem.bias == Bias::per_row ? piece.m : piece.n;
  const uint64_t bytes = element_bytes(problem.bias_type);
  return {.offset = range.first * bytes, .line_bytes = range.count * bytes};
}

Block ids_block(const Problem& problem, const Piece& piece) {
  Block block{.line_bytes = sizeof(int32_t)};
  for (size_t axis = 0; axis < 2; ++axis) {
    block.count.at(axis + 1) = piece.batch.at(axis).count;
    block.stride.at(axis + 1) = problem.routing.id_stride.at(axis) * sizeof(int32_t);
    block.offset += piece.batch.at(axis).first * block.stride.at(axis + 1);
  }
  return block;
}

MatrixDesc packed_desc(const Problem& problem, Operand operand, const Piece& piece) {
  const MatrixView view = view_of(problem, operand);
  MatrixDesc desc{.type = view.type,
                  .layout = has_contiguous_rows(view) ? Layout::row_major : Layout::column_major};
  if (!is_used(problem, operand)) return desc;
  const Block block = matrix_block(problem, operand, piece);
  uint64_t elements = block.line_bytes / info(view.type).bytes * info(view.type).length * block.count[0];
  for (size_t axis = 0; axis < 2; ++axis) {
    if (block.count.at(axis + 1) == 1) continue;
    desc.batch_stride.at(axis) = elements;
    desc.batch_divisor.at(axis) = view.batch_divisor.at(axis);
    elements *= block.count.at(axis + 1);
  }
  return desc;
}

uint64_t k_of(const Problem& problem) { return is_used(problem, Operand::a) ? problem.k : 0; }

// k is cut at multiples of this. It is not cut at all where that would round a scaled i8 GEMM's exact
// sums, or change an order that is promised.
uint64_t k_multiple(const Problem& problem) {
  const bool stays_whole = problem.a.type == Type::i8 || problem.determinism != Determinism::run;
  if (stays_whole && problem.d.type != Type::i32) return std::max<uint64_t>(problem.k, 1);
  return std::max(info(problem.a.type).length, is_groupwise(problem.a.type) ? problem.groups.size : 1);
}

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
    footprint.total = saturating_add(footprint.total, allocation_bytes(bytes));
  };
  for (const Operand operand : kStagedOperands) {
    const bool is_of_a = operand == Operand::a || operand == Operand::a_scales || operand == Operand::a_zeros;
    const bool is_of_b = operand == Operand::b || operand == Operand::b_scales;
    uint64_t& other = is_of_b ? footprint.b : footprint.output;
    add(is_of_a ? footprint.a : other, block_of(problem, operand, piece).packed_bytes());
  }
  add(footprint.output, partial_sum_bytes(problem, piece));
  return footprint;
}

bool fits(const Problem& problem, const Piece& piece, const MemoryLimits& limits) {
  const Footprint footprint = footprint_of(problem, piece);
  return std::max({footprint.a, footprint.b, footprint.output}) <= limits.allocation_bytes &&
         footprint.total <= limits.total_bytes;
}

void halve(Interval& range, uint64_t multiple = 1) {
  const uint64_t half = round_up(divide_up(range.count, 2), multiple);
  range.count = half > kCutMultiple ? round_up(half, kCutMultiple) : half;
}

// Halves the dimension that shrinks the largest buffer; failing that, any other. False if none can be cut.
bool cut(const Problem& problem, Piece& piece) {
  const Footprint footprint = footprint_of(problem, piece);
  Interval& longer_side = piece.m.count >= piece.n.count ? piece.m : piece.n;
  Interval& input_side = footprint.a >= footprint.b ? piece.m : piece.n;
  const bool output_is_largest = footprint.output >= std::max(footprint.a, footprint.b);
  Interval& side = output_is_largest ? longer_side : input_side;
  const bool spares_side =
      output_is_largest ? side.count == 1 : side.count <= std::min(kThinSide, piece.k.count);
  if (spares_side && piece.k.count > k_multiple(problem)) {
    halve(piece.k, k_multiple(problem));
    return true;
  }
  if (longer_side.count == 1) return false;
  Interval& halved = side.count > 1 ? side : longer_side;
  // Rows that share scales are cut into whole weight groups, or into equal parts of one.
  const bool shares_scales = &halved == &piece.m && is_groupwise(problem.a.type) && problem.groups.rows > 1;
  halve(halved,
        shares_scales ? std::min<uint64_t>(problem.groups.rows, std::bit_floor(halved.count - 1)) : 1);
  return true;
}

// A piece's batches share operands as the problem's do only if it starts where a shared group does, or stays
// within one group. A period of B is such a group too.
Interval batches_from(const Problem& problem, size_t axis, uint64_t first, uint64_t most) {
  uint64_t count = std::min(most, problem.batch_count.at(axis) - first);
  for (const Operand operand : {Operand::a, Operand::b, Operand::c}) {
    const MatrixView view = view_of(problem, operand);
    if (!is_used(problem, operand) || view.batch_stride.at(axis) == 0) continue;
    const Interval own = own_batches(problem, operand, axis, {first, count});
    if (own.first != 0) count = own.count;
    const uint64_t into_group = own.first % view.batch_divisor.at(axis);
    if (into_group != 0) count = std::min(count, view.batch_divisor.at(axis) - into_group);
  }
  return {first, count};
}

Interval range_from(uint64_t first, uint64_t most, uint64_t end) {
  return {first, std::min(most, end - first)};
}

}  // namespace

uint64_t Block::packed_bytes() const {
  return saturating_multiply(saturating_multiply(line_bytes, count[0]),
                             saturating_multiply(count[1], count[2]));
}

Block block_of(const Problem& problem, Operand operand, const Piece& piece) {
  if (!is_used(problem, operand)) return {};
  switch (operand) {
    case Operand::bias:
      return bias_block(problem, piece);
    case Operand::ids:
      return ids_block(problem, piece);
    case Operand::a_scales:
    case Operand::a_zeros:
    case Operand::b_scales:
      return side_array_block(problem, operand, piece);
    default:
      return matrix_block(problem, operand, piece);
  }
}

bool ends_sum(const Problem& problem, const Piece& piece) {
  return piece.k.first + piece.k.count == k_of(problem);
}

bool is_whole(const Problem& problem, const Piece& piece) {
  return piece.m.count == problem.m && piece.n.count == problem.n && ends_sum(problem, piece) &&
         piece.batch[0].count == problem.batch_count[0] && piece.batch[1].count == problem.batch_count[1];
}

uint64_t partial_sum_bytes(const Problem& problem, const Piece& piece) {
  if (piece.k.count == k_of(problem)) return 0;
  const uint64_t elements =
      block_of(problem, Operand::d, piece).packed_bytes() / element_bytes(problem.d.type);
  return saturating_multiply(elements, element_bytes(partial_sum_type(problem)));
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
  part.routing.id_stride = {1, piece.batch[0].count};

  MatrixDesc partial_sums = part.d;
  partial_sums.type = partial_sum_type(problem);
  if (!starts_sum(piece)) {
    part.c = partial_sums;
    part.beta = 1;
  }
  if (!ends_sum(problem, piece)) {
    part.d = partial_sums;
    part.bias = Bias::none;
    part.activation = Activation::none;
  }
  return part;
}

uint64_t footprint_bytes(const Problem& problem, const Piece& piece) {
  return footprint_of(problem, piece).total;
}

Piece largest_piece(const Problem& problem, const MemoryLimits& limits) {
  Piece piece{.m = {0, problem.m}, .n = {0, problem.n}, .k = {0, k_of(problem)}, .batch = {{{0, 1}, {0, 1}}}};
  while (!fits(problem, piece, limits)) {
    if (!cut(problem, piece)) {
      throw Error(Failure::out_of_memory,
                  "out of device memory: not even the smallest piece of the GEMM fits in " +
                      std::to_string(std::min(limits.total_bytes, limits.allocation_bytes)) + " bytes");
    }
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    piece.batch.at(axis).count = problem.batch_count.at(axis);
    while (!fits(problem, piece, limits)) halve(piece.batch.at(axis));
  }
  return piece;
}

Piece first_panel(const Problem& problem, Piece largest, const Panels& panels) {
  const auto bytes = [&](Operand operand) { return block_of(problem, operand, largest).packed_bytes(); };
  // An input that all batches share, and every expert's weights, are uploaded once however the batches are
  // cut.
  const auto is_large = [&](size_t axis, Operand operand) {
    const bool is_experts = operand == Operand::a && problem.routing.experts != 0;
    return !is_experts && bytes(operand) > panels.bytes &&
           view_of(problem, operand).batch_stride.at(axis) != 0;
  };
  const auto halve_batches = [&](size_t axis) {
    while (largest.batch.at(axis).count > 1 &&
           (is_large(axis, Operand::a) || is_large(axis, Operand::b) || is_large(axis, Operand::d))) {
      halve(largest.batch.at(axis));
    }
  };
  if (problem.batch_count[0] != 1 || problem.batch_count[1] != 1) {
    // Inner batches that were cut would be uploaded again for each outer one.
    halve_batches(problem.batch_count[1] != 1 ? 1 : 0);
    return largest;
  }
  // A thin GEMM has no arithmetic to hide a copy behind, and one that memory cuts is in pieces already.
  if (!is_whole(problem, largest) || std::min({problem.m, problem.n, k_of(problem)}) < panels.least_side)
    return largest;

  // The smaller input goes first, whole. Between equals, D's panels are contiguous.
  const bool cuts_rows = bytes(Operand::a) != bytes(Operand::b)
                             ? bytes(Operand::a) > bytes(Operand::b)
                             : has_contiguous_rows(view_of(problem, Operand::d));
  Interval& side = cuts_rows ? largest.m : largest.n;
  while (side.count >= 2 * panels.least_side &&
         std::max(bytes(cuts_rows ? Operand::a : Operand::b), bytes(Operand::d)) > panels.bytes) {
    halve(side);
  }
  return largest;
}

void for_each_piece(const Problem& problem, const Piece& largest,
                    const std::function<void(const Piece&)>& visit) {
  Piece piece;
  const auto visit_along_k = [&] {
    piece.k = range_from(0, largest.k.count, k_of(problem));
    visit(piece);
    while (!ends_sum(problem, piece)) {
      piece.k = range_from(piece.k.first + piece.k.count, largest.k.count, k_of(problem));
      visit(piece);
    }
  };
  // Batches go inside rows and columns, so that a block of weights that they share is uploaded once.
  const auto visit_batches = [&] {
    for (uint64_t outer = 0; outer < problem.batch_count[1]; outer += piece.batch[1].count) {
      piece.batch[1] = batches_from(problem, 1, outer, largest.batch[1].count);
      for (uint64_t inner = 0; inner < problem.batch_count[0]; inner += piece.batch[0].count) {
        piece.batch[0] = batches_from(problem, 0, inner, largest.batch[0].count);
        visit_along_k();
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
