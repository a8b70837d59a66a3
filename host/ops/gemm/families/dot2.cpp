// The dot2 family: register tiles that multiply with dot products of pairs of f16, and add in f32. It serves
// dense inputs on devices without matrix units. Its shader is shaders/gemm/scalar.comp.
#include "host/ops/gemm/amax.h"
#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kRunLength = 8;

constexpr Kernel dot2(Extent grid, Extent fragments, uint32_t stages) {
  return {.family = Family::dot2,
          .mma_shape = {4, 4, kRunLength},
          .grid = grid,
          .fragments = fragments,
          .stages = stages};
}

// clang-format off
constexpr std::array kKernels{
    dot2({16, 16, 1}, {2, 2, 4}, 1),
    dot2({16, 16, 1}, {2, 2, 2}, 1),
    dot2({16, 16, 1}, {2, 1, 4}, 1),
    dot2({16, 8, 1}, {1, 2, 4}, 1),
    dot2({16, 8, 1}, {1, 1, 4}, 1),
    dot2({32, 4, 1}, {1, 1, 4}, 1),
};
// clang-format on

// Those of the scalar family, with half its arithmetic.
constexpr std::array kCosts{KernelCosts{.name = "dot2",
                                        .arithmetic_factor = 0.32,
                                        .shared_ops_per_byte = 0.2,
                                        .staging_ops_per_value = 19,
                                        .dequantize_ops_per_weight = 0,
                                        .step_ops_per_invocation = 15,
                                        .load_wait_seconds = 3.7e-07,
                                        .tile_seconds = 1.9e-07,
                                        .output_factor = 2,
                                        .extra_registers = 66,
                                        .unaligned_factor = 1.5}};

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (target.facts.f16_dot_product && !gemm.has_fixed_order() && !is_quantized(gemm.a.type) &&
      !gemm.is_int8() && !gemm.is_f64())
    append(lists.rest, kKernels);
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!target.facts.f16_dot_product)
    return "the device has no f16 dot product (VK_VALVE_shader_mixed_float_dot_product)";
  for (const Storage* input : {&gemm.a, &gemm.b}) {
    const std::string type(info(input->type).name);
    if (!is_float(input->type) || gemm.is_f64()) return "dot2 kernels cannot multiply " + type;
    if (input->type != Type::f16 && !gemm.narrowing.f16)
      return input->name() + " is " + type + ", and narrowing to f16 is not allowed";
  }
  if (kernel.tile().m % kRunLength != 0 || kernel.tile().n % kRunLength != 0)
    return "a dot2 kernel's tile must be a multiple of 8 along M and N";
  return register_tile_fault(kernel, gemm, kRunLength);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  constexpr uint64_t kRowFlagBytes = 16;
  const Extent tile = kernel.tile();
  Footprint footprint{.threads = kernel.grid_size(), .amax_words = amax_words(kernel, gemm)};
  footprint.amax_registers = amax_registers(kernel, gemm, footprint.threads);
  footprint.shared_bytes = footprint.amax_words * sizeof(float) + kRowFlagBytes;
  for (const auto& [input, rows] :
       {std::pair{&gemm.a, uint64_t{tile.m}}, std::pair{&gemm.b, uint64_t{tile.n}}}) {
    footprint.shared_bytes += (rows + (input->is_row_major ? 4 : 0)) * tile.k * kernel.stages * 2;
    add_reads(footprint, *input, divide_up(rows * tile.k, footprint.threads), kRunLength);
  }
  add_register_tile(footprint, kernel, gemm, uint64_t{4} * tile.k, 0);
  footprint.step_iterations += uint64_t{4} * tile.k;
  if (footprint.amax_words == 0) return footprint;
  footprint.item_iterations += divide_up(footprint.amax_words, footprint.threads) * kRunIterations +
                               4 * footprint.amax_registers + footprint.accumulators;
  // A tile may start over.
  footprint.step_iterations *= 2;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const Footprint& footprint = tiling.footprint;
  return 24 + footprint.accumulators / 6 + footprint.load_registers / 4 + footprint.amax_registers;
}

}  // namespace

extern const KernelFamily kDot2Family{.id = Family::dot2,
                                      .name = "dot2",
                                      .multiplies_halves = true,
                                      .candidates = candidates,
                                      .fault = fault,
                                      .footprint = footprint_of,
                                      .other_registers = other_registers,
                                      .costs = kCosts,
                                      .operand_bytes = mma_operand_bytes};

}  // namespace anygemm::host
