// The portable vector family, shaders/gemm/portable_vector.comp: the GEMV on quantized weights and 8-bit
// activations. Its invocations compute one term for each sub-block, and then add the terms in order. Its
// kernels are named "vector".
#include "host/ops/gemm/families/common.h"

namespace anygemm::host {
namespace {

// clang-format off
constexpr std::array kKernels{
    vector_kernel(32, {4, 1, 64}, {2, 1, 1}),
    vector_kernel(32, {4, 1, 32}, {2, 1, 1}),
    vector_kernel(32, {4, 1, 32}, {4, 2, 1}),
    vector_kernel(32, {8, 1, 16}, {2, 2, 1}),
    vector_kernel(32, {4, 1, 32}, {4, 4, 1}),
    vector_kernel(32, {8, 1, 16}, {2, 4, 1}),
    vector_kernel(32, {4, 1, 32}, {4, 8, 1}),
    vector_kernel(32, {8, 1, 16}, {2, 8, 1}),
};
// Without packed dot products each row takes more registers, and Apple's GPUs have room for one row of Q6_K.
constexpr std::array kOneRow{
    vector_kernel(32, {4, 1, 32}, {1, 1, 1}),
    vector_kernel(32, {8, 1, 16}, {1, 8, 1}),
};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "portable_vector",
                                        .arithmetic_factor = 0.8,
                                        .shared_ops_per_byte = 0.05,
                                        .staging_ops_per_value = 0.5,
                                        .dequantize_ops_per_weight = 5,
                                        .step_ops_per_invocation = 80,
                                        .load_wait_seconds = 5e-07,
                                        .tile_seconds = 1.3e-06,
                                        .output_factor = 1.1,
                                        .extra_registers = 56,
                                        .unaligned_factor = 1}};

void candidates(const Gemm& /*gemm*/, const Target& target, KernelLists& lists) {
  append(lists.first, kKernels);
  if (!target.facts.int8_dot_product) append(lists.rest, kOneRow);
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  if (kernel.tile().k % kChunkLength != 0)
    return "a portable vector kernel's tile must be a multiple of " + std::to_string(kChunkLength) +
           " along K";
  if (kernel.fragments.m > 4 || kernel.stages != 1 ||
      kernel.fragments.m * kernel.fragments.n > kernel.grid.k) {
    return "a portable vector kernel must have one stage (-b1), at most 4 fragments (-r) along M, and no "
           "more fragments in all than its grid (-w) has invocations along K";
  }
  return vector_shape_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  const Extent tile = kernel.tile();
  const uint64_t results = uint64_t{tile.m} * tile.n;
  const uint64_t b_blocks = uint64_t{tile.n} * kernel.grid.k;
  Footprint footprint{.threads = kernel.grid_size(),
                      .shared_bytes = code_table_bytes(gemm) + kGuardBytes +
                                      b_blocks * (kSubBlockLength + 2 * sizeof(float)) +
                                      results * (kernel.grid.k + 1) * sizeof(float),
                      .accumulators = 1};
  add_reads(footprint, gemm.a, uint64_t{kernel.fragments.m} * kSubBlockLength, kSubBlockLength);
  footprint.load_registers +=
      (kernel.fragments.m + divide_up(b_blocks, footprint.threads)) * (kSubBlockLength / 4 + 2);
  footprint.step_iterations +=
      tile.n * (16 * uint64_t{kernel.fragments.m} + 16) + 2 * uint64_t{kernel.grid.k};
  footprint.item_iterations = kQuadIterations + 3 * footprint.step_iterations;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const uint64_t rows = tiling.kernel.fragments.m;
  return 12 + 16 * rows + unpacked_registers(rows, tiling.target) * (rows - 1) / 3;
}

}  // namespace

extern const KernelFamily kPortableVectorFamily{.id = Family::vector,
                                                .name = "vector",
                                                .takes_over = has_portable_activations,
                                                .quantizes_activations = true,
                                                .candidates = candidates,
                                                .fault = fault,
                                                .footprint = footprint_of,
                                                .other_registers = other_registers,
                                                .costs = kCosts,
                                                .reads_inputs_as_stored = true,
                                                .is_portable = true};

}  // namespace anygemm::host
