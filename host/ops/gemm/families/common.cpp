#include "host/ops/gemm/families/common.h"

#include <bit>

namespace anygemm::host {

void add_reads(Footprint& footprint, const Storage& input, uint64_t elements, uint64_t run_length) {
  constexpr uint64_t kSubBlockIterations = 240;
  const TypeInfo& type = info(input.type);
  if (is_quantized(input.type)) {
    const uint64_t sub_blocks = divide_up(elements, kSubBlockLength);
    // A sub-block of a long block shares the words of its codes with a neighbour.
    const uint64_t words =
        type.length == kSubBlockLength ? type.bytes / 4 + 3 : (has_high_bits(type.type) ? 24 : 12);
    footprint.load_registers += sub_blocks * words;
    footprint.step_iterations += sub_blocks * kSubBlockIterations;
    return;
  }
  const uint64_t runs = divide_up(elements, run_length);
  footprint.load_registers += runs * divide_up(run_length * type.bytes, 4);
  footprint.step_iterations += runs * kRunIterations;
}

uint64_t portable_registers(const Tiling& tiling) {
  if (!tiling.gemm.has_fixed_order_at(Determinism::portable)) return 0;
  return tiling.target.quirks.has_scarce_registers ? tiling.footprint.accumulators
                                                   : 2 * tiling.footprint.accumulators + 12;
}

uint64_t unpacked_registers(uint64_t rows, const Target& target) {
  return target.facts.int8_dot_product ? 0 : rows * kSubBlockLength;
}

std::string register_tile_fault(const Kernel& kernel, const Gemm& gemm, uint32_t mma_k) {
  if (kernel.mma_shape != Extent{4, 4, mma_k})
    return "this family's MMA shape (-u) must be 4x4x" + std::to_string(mma_k);
  if (kernel.grid.k != 1 || !std::has_single_bit(kernel.grid.m) || !std::has_single_bit(kernel.grid.n))
    return "this family's grid (-w) must be a power of two along M and N, and 1 along K";
  return chunk_fault(kernel, gemm);
}

void add_register_tile(Footprint& footprint, const Kernel& kernel, const Gemm& gemm, uint64_t quad_step,
                       uint64_t quad_recompute) {
  const uint64_t quads = uint64_t{4} * kernel.fragments.m * kernel.fragments.n;
  footprint.accumulators = quads * gemm.accumulator_bytes();
  footprint.shared_bytes += code_table_bytes(gemm);
  footprint.item_iterations = quads * quad_iterations(gemm) + 3 * footprint.step_iterations;
  if (gemm.has_fixed_order_at(Determinism::portable)) {
    // A chunk may be read and summed twice, and a dispatch cannot stop inside one.
    footprint.shared_bytes += kGuardBytes;
    footprint.least_steps = divide_up(kChunkLength, kernel.tile().k);
    footprint.step_iterations = 2 * footprint.step_iterations + quads * quad_recompute +
                                divide_up(8 * quads + 16, footprint.least_steps);
  }
  footprint.step_iterations += quads * quad_step;
}

void add_gemv_item(Footprint& footprint, const Kernel& kernel, const Gemm& gemm, uint64_t sum_iterations) {
  const Extent tile = kernel.tile();
  const uint64_t results = divide_up(uint64_t{tile.m} * tile.n, footprint.threads);
  footprint.shared_bytes += tile.n * sizeof(float);
  // A norm may take the tile twice.
  footprint.step_iterations *= 2;
  footprint.item_iterations =
      2 * (results * (sum_iterations + kQuadIterations) + 4 * (footprint.accumulators + tile.n)) +
      footprint.step_iterations;
  footprint.least_steps = divide_up(gemm.k, tile.k);
}

void add_ordered_gemv_item(Footprint& footprint, const Kernel& kernel, const Gemm& gemm,
                           uint64_t sum_iterations) {
  // The gate, and the norm's reductions and its two readings of a token.
  constexpr uint64_t kStageIterations = 256;
  add_gemv_item(footprint, kernel, gemm, sum_iterations + kStageIterations);
  footprint.shared_bytes += 32 * uint64_t{kernel.tile().n};
  footprint.item_iterations +=
      kStageIterations * (2 + divide_up(gemm.k * kernel.tile().n, 16 * footprint.threads));
}

std::string vector_shape_fault(const Kernel& kernel, const Gemm& gemm) {
  if (kernel.mma_shape.m != 1 || kernel.mma_shape.n != 1 || kernel.mma_shape.k < 4 ||
      !std::has_single_bit(kernel.mma_shape.k)) {
    return "a vector kernel's MMA shape (-u) must be 1x1xK, where K is a power of two and at least 4";
  }
  if (kernel.grid.n != 1 || kernel.fragments.k != 1)
    return "a vector kernel's grid (-w) must be 1 along N, and its fragments (-r) 1 along K";
  if (is_quantized(gemm.a.type) && kernel.mma_shape.k != kSubBlockLength)
    return "quantized weights are read 32 at a time, so the MMA shape (-u) must be 1x1x32";
  return {};
}

}  // namespace anygemm::host
