// The gemv family at the portable level, shaders/gemv/portable.comp: quantized weights as they lie times up
// to 4 tokens, which it quantizes itself, in one dispatch. The K of its MMA shape is an invocation's run in
// one turn.
#include <bit>

#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kMostColumns = 4;
// The elements of the tokens that a workgroup stages at a time, at most.
constexpr uint64_t kSpanElements = 8192;
constexpr uint32_t kMostRun = 256;
// The invocations along K that load the ends of a segment.
constexpr uint32_t kLeastAlongK = 8;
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
  for (const uint32_t run : {64U, 128U}) {
    // The widest grid that wastes at most an eighth of its last step.
    uint32_t along_k = 64;
    while (along_k > kLeastAlongK && round_up(gemm.k, uint64_t{along_k} * run) > gemm.k + gemm.k / 8)
      along_k /= 2;
    const uint64_t step = uint64_t{along_k} * run;
    const uint64_t span = std::min<uint64_t>(kSpanElements, target.facts.shared_memory_bytes / 6);
    const auto steps = static_cast<uint32_t>(std::clamp<uint64_t>(std::bit_floor(span / columns / step), 1,
                                                                  std::bit_ceil(divide_up(gemm.k, step))));
    for (const uint32_t threads : {128U, 256U, 512U}) {
      for (const uint32_t turns : kTurns) {
        lists.rest.push_back({.family = Family::gemv,
                              .mma_shape = {1, 1, run},
                              .grid = {threads / along_k, 1, along_k},
                              .fragments = {turns, columns, steps}});
      }
    }
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  const uint32_t run = kernel.mma_shape.k;
  if (kernel.mma_shape != Extent{1, 1, run} || !std::has_single_bit(run) || run < kSubBlockLength ||
      run > kMostRun)
    return "a portable gemv kernel's MMA shape (-u) must be 1x1xK, with a power of two from 32 to 256";
  if (uint64_t{kernel.grid.k} * run % kChunkLength != 0 || !std::has_single_bit(kernel.grid_size()) ||
      !std::has_single_bit(kernel.fragments.n) || kernel.fragments.n > kMostColumns ||
      kernel.grid.k < kLeastAlongK || kernel.grid_size() < 4 * kernel.fragments.n) {
    return "a portable gemv kernel needs a grid (-w) that is a power of two with at least 8 invocations and "
           "512 elements along K, and 1, 2 or 4 fragments (-r) along N, with 4 invocations for each";
  }
  if (is_quantized_activations(gemm.b.packing)) return "it quantizes b itself, which must not be packed";
  return gemv_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  // Those of a sub-block's weights, of its term for one token, and of quantizing an octet.
  constexpr uint64_t kWeightIterations = 64;
  constexpr uint64_t kTermIterations = 24;
  constexpr uint64_t kOctetIterations = 64;
  const Extent tile = kernel.tile();
  const uint64_t run = kernel.mma_shape.k / kSubBlockLength;
  const uint64_t sub_blocks = uint64_t{tile.n} * tile.k / kSubBlockLength;
  const uint64_t chunks = tile.k / kChunkLength;
  Footprint footprint{.threads = kernel.grid_size(),
                      .accumulators = tile.n * run,
                      .loads_in_turn = uint64_t{kernel.fragments.m} * kernel.fragments.k};
  const uint64_t segment_quads =
      divide_up(bytes_of(gemm.a.type, uint64_t{kernel.grid.k} * kernel.mma_shape.k), 16);
  footprint.shared_bytes = 16 * (kernel.grid.m * (segment_quads + 2) + 2) + 40 * sub_blocks +
                           footprint.threads * std::max<uint64_t>(5 * run * tile.n, 8) +
                           4 * chunks * tile.n * tile.m + kGuardBytes + code_table_bytes(gemm);
  footprint.load_registers =
      4 * divide_up(segment_quads, kernel.grid.k) + 8 * run + unpacked_registers(1, target);
  footprint.step_iterations =
      footprint.loads_in_turn * (run * (kWeightIterations + tile.n * kTermIterations) + 48) +
      kOctetIterations * divide_up(4 * sub_blocks, footprint.threads) +
      2 * chunks * divide_up(uint64_t{tile.m} * tile.n, footprint.threads);
  add_ordered_gemv_item(footprint, kernel, gemm, 0);
  return footprint;
}

uint64_t other_registers(const Tiling& /*tiling*/) { return 64; }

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
