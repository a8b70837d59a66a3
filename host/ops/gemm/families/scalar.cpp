// The scalar family, shaders/gemm/scalar.comp: plain arithmetic on register tiles, with both inputs staged
// through shared memory. It runs on every device, for every type and at every level of determinism.
#include "host/ops/gemm/families/common.h"

namespace anygemm::host {
namespace {

constexpr Kernel scalar(Extent grid, Extent fragments, uint32_t stages) {
  return {.family = Family::scalar,
          .mma_shape = {4, 4, 4},
          .grid = grid,
          .fragments = fragments,
          .stages = stages};
}

// clang-format off
constexpr std::array kDense{
    scalar({16, 16, 1}, {4, 2, 4}, 1),
    pipelined(2, scalar({8, 16, 1}, {4, 2, 4}, 2)),
    pipelined(2, scalar({8, 16, 1}, {4, 2, 2}, 2)),
    pipelined(4, scalar({16, 16, 1}, {2, 2, 4}, 2)),
    scalar({16, 8, 1}, {2, 2, 2}, 2),
    scalar({16, 8, 1}, {1, 2, 4}, 1),
    scalar({16, 8, 1}, {1, 1, 8}, 1),
    scalar({8, 8, 1}, {1, 1, 4}, 1),
    scalar({32, 4, 1}, {1, 1, 4}, 1),
};
constexpr std::array kQuantized{
    scalar({16, 16, 1}, {2, 2, 8}, 1),
    scalar({16, 8, 1}, {1, 1, 8}, 1),
    scalar({16, 4, 1}, {1, 1, 8}, 1),
};
// Large tiles within 128 registers, for devices that keep to a least occupancy.
constexpr std::array kLeanDense{
    scalar({32, 16, 1}, {2, 2, 4}, 1),
    scalar({16, 16, 1}, {2, 2, 4}, 1),
};
constexpr std::array kLeanQuantized{scalar({16, 16, 1}, {2, 1, 8}, 1)};
// A sum whose order is fixed can hardly spread along K, so a GEMM with few columns needs narrow tiles.
constexpr std::array kNarrow{
    scalar({32, 1, 1}, {1, 1, 8}, 1),
    scalar({16, 2, 1}, {1, 1, 8}, 1),
};
// The only tile that fits beside the largest codebooks in the baseline device's shared memory.
constexpr std::array kBesideCodebooks{scalar({8, 4, 1}, {1, 1, 8}, 1)};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "scalar",
                                        .arithmetic_factor = 0.63,
                                        .shared_ops_per_byte = 0.2,
                                        .staging_ops_per_value = 37,
                                        .dequantize_ops_per_weight = 35,
                                        .step_ops_per_invocation = 15,
                                        .load_wait_seconds = 3.7e-07,
                                        .tile_seconds = 1.9e-07,
                                        .output_factor = 2,
                                        .extra_registers = 66,
                                        .unaligned_factor = 1.5,
                                        .pipelined_factor = 0.9,
                                        .pipelined_unaligned_factor = 0.9}};

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (gemm.has_portable_activations()) return;
  if (gemm.has_fixed_order()) append(lists.first, kNarrow);
  const bool is_lean = target.quirks.least_occupancy != 0;
  if (!is_quantized(gemm.a.type)) {
    append(lists.rest, kDense);
    if (is_lean && !gemm.is_int8()) append(lists.rest, kLeanDense);
  } else if (!gemm.a.is_in_fragments()) {
    append(lists.rest, kQuantized);
    if (is_lean) append(lists.rest, kLeanQuantized);
    if (2 * code_table_bytes(gemm) >= target.facts.shared_memory_bytes) append(lists.rest, kBesideCodebooks);
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  if (gemm.has_portable_activations())
    return "at the portable level, permission to round b to int8 must be used, and scalar kernels cannot use "
           "it";
  if (kernel.pipelined_at != 0 && is_quantized(gemm.a.type))
    return "scalar kernels have software pipelining (-o) only for dense inputs";
  if (kernel.pipelined_at > kernel.fragments.k)
    return "the pipelining position (-o) must not exceed the fragments (-r) along K";
  return register_tile_fault(kernel, gemm, 4);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  const Extent tile = kernel.tile();
  Footprint footprint{.threads = kernel.grid_size()};
  for (const auto& [input, rows] :
       {std::pair{&gemm.a, uint64_t{tile.m}}, std::pair{&gemm.b, uint64_t{tile.n}}}) {
    const uint64_t stride = rows + (input->is_row_major && !is_quantized(input->type) ? 4 : 0);
    footprint.shared_bytes += stride * tile.k * kernel.stages * gemm.accumulator_bytes();
    add_reads(footprint, *input, divide_up(rows * tile.k, footprint.threads), 4);
  }
  add_register_tile(footprint, kernel, gemm, uint64_t{3} * tile.k, tile.k);
  footprint.step_iterations += uint64_t{8} * tile.k;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  // A pipelined step converts and stores the next one while its own operands are live.
  const uint64_t storing = tiling.kernel.pipelined_at != 0 ? 16 : 0;
  return (is_quantized(tiling.gemm.a.type) ? 48 : 28) + tiling.footprint.accumulators / 6 + storing +
         portable_registers(tiling);
}

uint32_t interleave_k(const Kernel& /*kernel*/, const Gemm& gemm) {
  return is_quantized(gemm.a.type) ? kSubBlockLength : 16;
}

}  // namespace

extern const KernelFamily kScalarFamily{.id = Family::scalar,
                                        .name = "scalar",
                                        .can_pipeline = true,
                                        .candidates = candidates,
                                        .fault = fault,
                                        .footprint = footprint_of,
                                        .other_registers = other_registers,
                                        .costs = kCosts,
                                        .is_portable = true,
                                        .interleave_k = interleave_k};

}  // namespace anygemm::host
