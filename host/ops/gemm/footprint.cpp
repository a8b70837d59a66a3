#include "host/ops/gemm/footprint.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/row_scales.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

// Bounds on the loop iterations in reading and publishing four words, and in emitting four sums. f64's are
// set by the continued fraction of its GELU.
constexpr uint64_t kRunIterations = 40;
constexpr uint64_t kSliceIterations = 240;
constexpr uint64_t kQuadIterations = 72;
constexpr uint64_t kF64QuadIterations = 500;
constexpr uint64_t kCodeTableBytes = 64;
constexpr uint64_t kGuardBytes = 16;
constexpr uint64_t kRowFlagBytes = 16;

uint64_t quad_iterations(const Gemm& gemm) { return gemm.is_f64() ? kF64QuadIterations : kQuadIterations; }

// Adds an invocation's share of reading `elements` of an input, in runs of `run_length`.
void add_reads(Footprint& footprint, const Storage& input, uint64_t elements, uint64_t run_length) {
  const TypeInfo& type = info(input.type);
  if (is_quantized(input.type)) {
    const uint64_t slices = divide_up(elements, kSubBlockLength);
    // A slice of a long block shares the words of its codes with a neighbour.
    const uint64_t words =
        type.length == kSubBlockLength ? type.bytes / 4 + 3 : (type.code_bits > 4 ? 24 : 12);
    footprint.load_registers += slices * words;
    footprint.step_iterations += slices * kSliceIterations;
    return;
  }
  const uint64_t runs = divide_up(elements, run_length);
  footprint.load_registers += runs * divide_up(run_length * type.bytes, 4);
  footprint.step_iterations += runs * kRunIterations;
}

// Sets the largest divisor of `units` whose shared memory does not lower the number of resident workgroups
// much, or else 1. `beside` is shared memory that draining cannot reuse.
template <typename BytesFor>
void choose_drain(Footprint& footprint, const Target& target, uint64_t beside, uint32_t units,
                  BytesFor bytes_for) {
  const uint64_t by_registers = footprint.threads * std::max<uint64_t>(footprint.accumulators * 5 / 4, 32);
  const uint64_t allowance = std::max(footprint.shared_bytes, by_registers);
  const auto fits = [&](uint64_t bytes) {
    return bytes <= allowance && bytes + beside <= target.facts.shared_memory_bytes;
  };
  uint32_t chosen = units;
  while (chosen > 1 && (units % chosen != 0 || !fits(bytes_for(chosen)))) --chosen;
  footprint.drain_units = chosen;
  footprint.shared_bytes = std::max(footprint.shared_bytes, bytes_for(chosen)) + beside;
}

uint64_t code_table_bytes(const Gemm& gemm) {
  return info(gemm.a.type).decoding == Decoding::table ? kCodeTableBytes : 0;
}

// The scalar and the dot kernels.
Footprint tile_footprint(const Kernel& kernel, const Gemm& gemm) {
  const Extent tile = kernel.tile();
  const bool is_dot = kernel.family == Family::dot;
  const uint64_t quads = uint64_t{4} * kernel.fragments.m * kernel.fragments.n;
  Footprint footprint{.threads = kernel.grid_size(),
                      .shared_bytes = code_table_bytes(gemm),
                      .accumulators = quads * gemm.sum_bytes()};
  for (const auto& [input, rows] :
       {std::pair{gemm.a, uint64_t{tile.m}}, std::pair{gemm.b, uint64_t{tile.n}}}) {
    const uint64_t elements = divide_up(rows * tile.k, footprint.threads);
    if (!is_dot) {
      const uint64_t pitch = rows + (input.rows_are_lines && !is_quantized(input.type) ? 4 : 0);
      footprint.shared_bytes += pitch * tile.k * kernel.stages * gemm.sum_bytes();
      add_reads(footprint, input, elements, 4);
      continue;
    }
    const uint64_t slice_line_bytes =
        (rows + 1) * kSubBlockLength + (gemm.is_int8() ? 0 : rows * 2 * sizeof(float));
    footprint.shared_bytes += slice_line_bytes * kernel.fragments.k * kernel.stages;
    Storage as_read = input;
    if (!is_quantized(input.type)) as_read.type = Type::i8;
    add_reads(footprint, as_read, round_up(elements, kSubBlockLength),
              input.rows_are_lines || !gemm.is_int8() ? kSubBlockLength : 1);
  }
  footprint.item_iterations = quads * quad_iterations(gemm) + 3 * footprint.step_iterations;
  if (gemm.has_fixed_order_at(Determinism::portable)) {
    // A chunk may be read and summed twice, and cannot be cut.
    footprint.shared_bytes += kGuardBytes;
    footprint.least_steps = divide_up(kChunkLength, tile.k);
    footprint.step_iterations = 2 * footprint.step_iterations +
                                quads * (is_dot ? kernel.fragments.k * 80 : tile.k) +
                                divide_up(8 * quads + 16, footprint.least_steps);
  }
  footprint.step_iterations += is_dot ? kernel.fragments.k * quads * 48 : tile.k * (3 * quads + 8);
  return footprint;
}

// shaders/gemm/scaled_matrix.comp
Footprint scaled_matrix_footprint(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t slices = tile.k / kSubBlockLength;
  const uint64_t unit_sums = uint64_t{kernel.mma_shape.m} * kernel.mma_shape.n;
  Footprint footprint{
      .threads = uint64_t{kernel.grid_size()} * target.matrix_subgroup_size(),
      .shared_bytes = code_table_bytes(gemm) + kGuardBytes + kernel.grid_size() * unit_sums * sizeof(float),
      .accumulators = unit_sums * kernel.fragments.m * kernel.fragments.n / target.matrix_subgroup_size(),
      .least_steps = divide_up(kChunkLength, tile.k)};
  const bool has_gaps = info(gemm.a.type).scale_length < kernel.mma_shape.k;
  for (const auto& [rows, slice_words] : {std::pair{tile.m, has_gaps ? 3 : 2}, std::pair{tile.n, 2}})
    footprint.shared_bytes +=
        ((slices * slice_words | 1U) * 16 + slices * 2 * sizeof(float)) * rows * kernel.stages;
  add_reads(footprint, gemm.a, divide_up(uint64_t{tile.m} * tile.k, footprint.threads), kSubBlockLength);
  const uint64_t records = divide_up(tile.n * slices, footprint.threads);
  // Beside the records, the fragments of the factors.
  footprint.load_registers += records * kRecordBytes / 4 + 8 * uint64_t{kernel.fragments.m};
  footprint.item_iterations = footprint.accumulators / 4 * kQuadIterations;
  footprint.step_iterations = 2 * (footprint.step_iterations + records * kRunIterations) +
                              slices * (20 * footprint.accumulators + 16);
  return footprint;
}

// shaders/gemm/terms.comp
Footprint terms_footprint(const Kernel& kernel, const Gemm& gemm) {
  const Extent tile = kernel.tile();
  const uint64_t sums = uint64_t{tile.m} * tile.n;
  const uint64_t records = uint64_t{tile.n} * kernel.grid.k;
  Footprint footprint{.threads = kernel.grid_size(),
                      .shared_bytes = code_table_bytes(gemm) + kGuardBytes +
                                      records * (kSubBlockLength + 2 * sizeof(float)) +
                                      sums * (kernel.grid.k + 1) * sizeof(float),
                      .accumulators = 1};
  add_reads(footprint, gemm.a, uint64_t{kernel.fragments.m} * kSubBlockLength, kSubBlockLength);
  footprint.load_registers +=
      (kernel.fragments.m + divide_up(records, footprint.threads)) * (kSubBlockLength / 4 + 2);
  footprint.step_iterations +=
      tile.n * (16 * uint64_t{kernel.fragments.m} + 16) + 2 * uint64_t{kernel.grid.k};
  footprint.item_iterations = kQuadIterations + 3 * footprint.step_iterations;
  return footprint;
}

Footprint vector_footprint(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t sums = uint64_t{kernel.fragments.m} * kernel.fragments.n;
  Footprint footprint{.threads = kernel.grid_size(), .accumulators = sums * gemm.sum_bytes() / 4};
  uint64_t beside_sums = code_table_bytes(gemm);
  const auto add_block = [&](const Storage& input, uint32_t rows) {
    add_reads(footprint, input, uint64_t{rows} * kernel.mma_shape.k,
              input.rows_are_lines ? std::min(kernel.mma_shape.k, 8U) : rows);
  };
  add_block(gemm.a, kernel.fragments.m);
  if (is_quantized(gemm.a.type)) {
    footprint.load_registers *= 2;
    add_reads(footprint, gemm.b, divide_up(uint64_t{tile.n} * tile.k, footprint.threads),
              gemm.b.rows_are_lines ? 4 : tile.n);
    beside_sums += uint64_t{kernel.stages} * tile.n * kernel.grid.k * (kSubBlockLength + 4) * sizeof(float);
  } else {
    add_block(gemm.b, kernel.fragments.n);
  }
  choose_drain(footprint, target, beside_sums, kernel.fragments.n,
               [&](uint64_t columns) { return (tile.m * columns | 1U) * kernel.grid.k * gemm.sum_bytes(); });
  footprint.step_iterations += kernel.mma_shape.k * (3 * sums + uint64_t{2} * kernel.fragments.m);
  footprint.item_iterations = (sums + tile.n) * (quad_iterations(gemm) + 64) + footprint.step_iterations * 3;
  return footprint;
}

// Returns the shared memory of the decoded scales.
uint64_t add_packed_weights(Footprint& footprint, const Kernel& kernel, const Gemm& gemm,
                            const Target& target) {
  const TypeInfo& format = info(gemm.a.type);
  const Extent tile = kernel.tile();
  const uint64_t fragments = uint64_t{kernel.fragments.m} * kernel.fragments.k;
  const uint64_t headers = divide_up(uint64_t{tile.m} * tile.k / kSubBlockLength, footprint.threads);
  const uint64_t header_words = format.length == kSubBlockLength ? headers : 5 * divide_up(headers, 8);
  footprint.load_registers +=
      (fragments / bundle_units(kernel.mma_shape, target).value_or(1) * format.code_bits * 2 + header_words);
  footprint.step_iterations += fragments * 28 + headers * kRunIterations;
  const bool has_offset =
      format.decoding == Decoding::offset || (is_groupwise(format.type) && gemm.weight_groups.has_zeros);
  return uint64_t{tile.m} * tile.k / format.scale_length * (has_offset ? 4 : 2) * kernel.stages;
}

Footprint matrix_footprint(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t lanes = target.matrix_subgroup_size();
  const uint64_t units = uint64_t{kernel.fragments.m} * kernel.fragments.n;
  const uint64_t unit_bytes = element_bytes(element_type(kernel.mma_type));
  const uint64_t run_length = 16 / unit_bytes;
  Footprint footprint{.threads = kernel.grid_size() * lanes,
                      .accumulators = divide_up(units * kernel.mma_shape.m * kernel.mma_shape.n, lanes)};
  const auto add_operand = [&](const Storage& input, bool packed, uint64_t rows, uint64_t arena_rows,
                               uint64_t grid) {
    if (&input == &gemm.b && kernel.b_copied) {
      const uint64_t bytes = kernel.planes() * rows * tile.k * unit_bytes;
      const uint64_t runs = divide_up(bytes / 16, footprint.threads);
      footprint.shared_bytes += bytes * kernel.stages;
      footprint.load_registers += 4 * runs;
      footprint.step_iterations += 2 * runs + bytes / grid / kernel.grid.k / lanes * 2;
      return;
    }
    if (packed) {
      const uint64_t words =
          kernel.planes() * divide_up(arena_rows / grid * tile.k / kernel.grid.k * unit_bytes / 4, lanes);
      const uint64_t in_flight = words / kernel.fragments.k * std::min(kernel.stages + 1, kernel.fragments.k);
      footprint.load_registers += in_flight;
      footprint.fragment_registers += in_flight;
      footprint.step_iterations += words * 6;
      return;
    }
    add_reads(
        footprint, input,
        divide_up((input.rows_are_lines ? rows : round_up(rows, run_length)) * tile.k, footprint.threads),
        run_length);
    const uint64_t lines = input.rows_are_lines ? arena_rows : tile.k;
    footprint.shared_bytes +=
        lines * ((input.rows_are_lines ? tile.k : arena_rows) / run_length | 1U) * 16 * kernel.stages;
  };
  uint64_t beside_arena = code_table_bytes(gemm);
  if (is_quantized(gemm.a.type) && kernel.a_packed) {
    beside_arena += add_packed_weights(footprint, kernel, gemm, target);
  } else {
    add_operand(gemm.a, kernel.a_packed, tile.m, tile.m, kernel.grid.m);
    // The array of scales cannot be empty, and may be padded to the arena's alignment.
    if (is_quantized(gemm.a.type)) beside_arena += 16;
  }
  add_operand(gemm.b, kernel.b_packed, tile.n, std::max(tile.n, kernel.mma_shape.n), kernel.grid.n);
  const uint64_t rows = row_words(kernel, gemm);
  if (kernel.mma_type == MmaType::f16) beside_arena += rows * sizeof(float) + kRowFlagBytes;
  footprint.watch_registers = watch_registers(kernel, gemm, footprint.threads);

  const bool m_major = !gemm.d.rows_are_lines;
  const uint64_t strip_lines = m_major ? kernel.mma_shape.n : kernel.mma_shape.m;
  const uint64_t unit_length = m_major ? kernel.mma_shape.m : kernel.mma_shape.n;
  choose_drain(footprint, target, beside_arena, m_major ? kernel.fragments.m : kernel.fragments.n,
               [&](uint64_t strip_units) {
                 return kernel.grid_size() * strip_lines * (strip_units * unit_length + 4) * gemm.sum_bytes();
               });
  footprint.item_iterations = (footprint.accumulators / 4 + 4) * (quad_iterations(gemm) + kernel.grid.k) +
                              2 * units * units + footprint.step_iterations * 3;
  footprint.step_iterations += (3 * units + uint64_t{4} * kernel.fragments.n) * kernel.fragments.k;
  if (rows != 0) {
    footprint.item_iterations +=
        divide_up(rows, footprint.threads) * kRunIterations + 4 * footprint.watch_registers + 4 * units;
    // Each chain restores its sums.
    footprint.step_iterations += 2 * units;
  }
  if (footprint.watch_registers != 0) footprint.step_iterations *= 2;
  return footprint;
}

}  // namespace

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (kernel.family == Family::matrix) {
    return gemm.has_portable_activations() ? scaled_matrix_footprint(kernel, gemm, target)
                                           : matrix_footprint(kernel, gemm, target);
  }
  if (kernel.family != Family::vector) return tile_footprint(kernel, gemm);
  return gemm.has_portable_activations() ? terms_footprint(kernel, gemm)
                                         : vector_footprint(kernel, gemm, target);
}

}  // namespace anygemm::host
