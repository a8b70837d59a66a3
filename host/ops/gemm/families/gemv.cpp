// The gemv family, shaders/gemv/plain.comp: weights as they lie times up to 8 tokens, in one dispatch.
#include <bit>

#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kThreads = 128;
// With twice as many, Q6_K spills on AMD's GPUs.
constexpr uint32_t kMostAccumulators = 16;

constexpr std::array kCosts{KernelCosts{.name = "gemv",
                                        .arithmetic_factor = 2.9,
                                        .shared_ops_per_byte = 0.55,
                                        .staging_ops_per_value = 4.7,
                                        .dequantize_ops_per_weight = 0,
                                        .step_ops_per_invocation = 62,
                                        .load_wait_seconds = 3.6e-07,
                                        .tile_seconds = 2.8e-07,
                                        .output_factor = 1,
                                        .extra_registers = 32,
                                        .unaligned_factor = 2.3},
                            KernelCosts{.name = "gemv_quantized",
                                        .arithmetic_factor = 0.57,
                                        .shared_ops_per_byte = 0.39,
                                        .staging_ops_per_value = 25,
                                        .dequantize_ops_per_weight = 5,
                                        .step_ops_per_invocation = 61,
                                        .load_wait_seconds = 6.7e-07,
                                        .tile_seconds = 1.7e-07,
                                        .output_factor = 0.98,
                                        .extra_registers = 47,
                                        .unaligned_factor = 2}};

bool has_second_costs(const Kernel& /*kernel*/, const Gemm& gemm) { return is_quantized(gemm.a.type); }

void candidates(const Gemm& gemm, const Target& /*target*/, KernelLists& lists) {
  if (!has_few_tokens(gemm) || gemm.has_fixed_order() || gemm.a.is_in_fragments() || gemm.is_f64() ||
      gemm.is_int8())
    return;
  const auto columns = static_cast<uint32_t>(std::bit_ceil(gemm.n));
  for (const uint32_t along_k : {128U, 64U, 32U, 16U, 8U}) {
    if (along_k * columns > 2 * kThreads || along_k * columns < kThreads / 4) continue;
    const uint32_t least_rows = is_quantized(gemm.a.type) ? 2 : 1;
    for (const uint32_t rows : {least_rows, 2 * least_rows}) {
      if (rows * columns > kMostAccumulators) continue;
      lists.rest.push_back({.family = Family::gemv,
                            .mma_shape = {1, 1, kSubBlockLength},
                            .grid = {kThreads / along_k, 1, along_k},
                            .fragments = {rows, columns, 1}});
    }
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  if (kernel.mma_shape != Extent{1, 1, kSubBlockLength} || kernel.fragments.k != 1)
    return "a gemv kernel's MMA shape (-u) must be 1x1x32, and its fragments (-r) 1 along K";
  if (kernel.grid.k % 4 != 0 || kernel.grid_size() % (4 * kernel.fragments.n) != 0)
    return "a gemv kernel's grid (-w) must be a multiple of 4 along K, and have a multiple of 4 invocations "
           "for each column";
  return gemv_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  constexpr uint64_t kSlotQuads = 9;
  const Extent tile = kernel.tile();
  const uint64_t rows = kernel.fragments.m;
  Footprint footprint{.threads = kernel.grid_size(), .accumulators = rows * tile.n};
  const uint64_t sum_quads =
      uint64_t{tile.n} * tile.m * ((kernel.grid.k / 4) | 1U) + divide_up(footprint.threads, 4);
  footprint.shared_bytes =
      16 * std::max(kSlotQuads * tile.n * kernel.grid.k, sum_quads) + code_table_bytes(gemm);
  add_reads(footprint, gemm.a, rows * kSubBlockLength, 8);
  const uint64_t octets = divide_up(uint64_t{4} * kernel.grid.k * tile.n, footprint.threads);
  footprint.step_iterations += 64 * (octets + footprint.accumulators + 1);
  add_gemv_item(footprint, kernel, gemm, kernel.grid.k / 2 + footprint.threads / 4);
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  // An invocation's octets of activations are all in flight at once.
  const uint64_t octets =
      divide_up(uint64_t{4} * tiling.kernel.grid.k * tiling.tile.n, tiling.footprint.threads);
  return 20 + 8 * octets + 4 * uint64_t{tiling.tile.n};
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  key.set(Constant::converts_bytes, tiling.target.quirks.converts_bytes);
  key.set(Constant::has_dot_product,
          is_quantized(gemm.a.type) && gemm.narrowing.int8 && tiling.target.facts.int8_dot_product);
}

}  // namespace

extern const KernelFamily kGemvFamily{.id = Family::gemv,
                                      .name = "gemv",
                                      .is_gemv = true,
                                      .candidates = candidates,
                                      .fault = fault,
                                      .footprint = footprint_of,
                                      .other_registers = other_registers,
                                      .costs = kCosts,
                                      .has_second_costs = has_second_costs,
                                      .reads_inputs_as_stored = true,
                                      .set_constants = set_constants};

}  // namespace anygemm::host
