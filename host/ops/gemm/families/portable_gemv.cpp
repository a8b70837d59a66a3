// The gemv family at the portable level, shaders/gemv/portable.comp: quantized weights as they lie times up
// to 4 tokens, which it quantizes itself, in one dispatch. The M of its MMA shape is an invocation's rows in
// one turn.
#include <bit>

#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kMostColumns = 4;
constexpr uint32_t kChunkTerms = kChunkLength / kSubBlockLength;
// The octets of the tokens that an invocation holds while it stages them.
constexpr uint32_t kMostOwnOctets = 4;
// There are many heights of tile, so that one makes whole waves of workgroups.
constexpr std::array kTurns{1U, 2U, 3U, 4U, 6U, 7U, 8U, 14U, 16U};

constexpr std::array kCosts{KernelCosts{.name = "portable_gemv",
                                        .arithmetic_factor = 0.5,
                                        .shared_ops_per_byte = 0.05,
                                        .staging_ops_per_value = 80,
                                        .dequantize_ops_per_weight = 5,
                                        .step_ops_per_invocation = 200,
                                        .load_wait_seconds = 6e-07,
                                        .tile_seconds = 2e-06,
                                        .output_factor = 1,
                                        .extra_registers = 40,
                                        .unaligned_factor = 1}};

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (!has_few_tokens(gemm) || gemm.n > kMostColumns) return;
  const auto columns = static_cast<uint32_t>(std::bit_ceil(gemm.n));
  // A sub-block with high bits takes twice the registers.
  const uint32_t rows = (has_high_bits(gemm.a.type) ? 2 : 4) / (target.facts.int8_dot_product ? 1 : 2);
  for (const uint32_t threads : {128U, 256U, 512U}) {
    // The widest grid that wastes at most an eighth of its last step.
    uint32_t along_k = 64;
    while (along_k > kChunkTerms &&
           round_up(gemm.k, uint64_t{along_k} * kSubBlockLength) > gemm.k + gemm.k / 8)
      along_k /= 2;
    const uint32_t step = along_k * kSubBlockLength;
    const uint64_t most_steps = std::max(8 * kMostOwnOctets * threads / columns / step, 1U);
    const auto steps = static_cast<uint32_t>(std::min(std::bit_ceil(divide_up(gemm.k, step)), most_steps));
    for (const uint32_t turns : kTurns) {
      lists.rest.push_back({.family = Family::gemv,
                            .mma_shape = {rows, 1, kSubBlockLength},
                            .grid = {threads / along_k, 1, along_k},
                            .fragments = {turns, columns, steps}});
    }
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  if (kernel.mma_shape.m > 4 || kernel.mma_shape.n != 1 || kernel.mma_shape.k != kSubBlockLength)
    return "a portable gemv kernel's MMA shape (-u) must be from 1x1x32 to 4x1x32";
  if (kernel.grid.k % kChunkTerms != 0 || !std::has_single_bit(kernel.grid_size()) ||
      !std::has_single_bit(kernel.fragments.n) || kernel.fragments.n > kMostColumns) {
    return "a portable gemv kernel's grid (-w) must be a power of two, with at least 16 along K, and its "
           "fragments (-r) 1, 2 or 4 along N";
  }
  if (is_quantized_activations(gemm.b.packing)) return "it quantizes b itself, which must not be packed";
  return gemv_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  const Extent tile = kernel.tile();
  const uint64_t rows = kernel.mma_shape.m;
  const uint64_t sub_blocks = uint64_t{tile.n} * tile.k / kSubBlockLength;
  Footprint footprint{.threads = kernel.grid_size(),
                      .accumulators = 2,
                      .loads_in_turn = uint64_t{kernel.fragments.m} * kernel.fragments.k};
  footprint.shared_bytes = 40 * sub_blocks + 10 * footprint.threads * rows * tile.n +
                           4 * sub_blocks / kChunkTerms * tile.m + kGuardBytes + code_table_bytes(gemm);
  add_reads(footprint, gemm.a, rows * kSubBlockLength, kSubBlockLength);
  const uint64_t octets = divide_up(4 * sub_blocks, footprint.threads);
  footprint.step_iterations =
      footprint.loads_in_turn * (footprint.step_iterations + tile.n * (24 * rows + 64)) + 96 * octets +
      divide_up(uint64_t{tile.m} * sub_blocks / kChunkTerms, footprint.threads) + sub_blocks / kChunkTerms;
  footprint.load_registers += 10 * rows;
  add_ordered_gemv_item(footprint, kernel, gemm, 0);
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  return 48 + 8 * uint64_t{tiling.kernel.mma_shape.m} + unpacked_registers(1, tiling.target);
}

std::string module_of(const Kernel& kernel, const Gemm& gemm) {
  return module_for_types(kernel, gemm) + "_portable";
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  key.set_extent(Constant::mma_m, tiling.kernel.mma_shape);
  key.set(Constant::rounds_to_nearest, tiling.target.facts.rounds_to_nearest);
  key.set(Constant::has_dot_product, tiling.target.facts.int8_dot_product);
}

}  // namespace

extern const KernelFamily kPortableGemvFamily{.id = Family::gemv,
                                              .name = "gemv",
                                              .takes_over = has_portable_activations,
                                              .is_gemv = true,
                                              .candidates = candidates,
                                              .fault = fault,
                                              .footprint = footprint_of,
                                              .other_registers = other_registers,
                                              .costs = kCosts,
                                              .reads_inputs_as_stored = true,
                                              .module = module_of,
                                              .set_constants = set_constants,
                                              .is_portable = true};

}  // namespace anygemm::host
