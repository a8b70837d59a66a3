// The dot family: register tiles that multiply with packed int8 dot products. It serves i8 inputs, and
// quantized weights with 8-bit activations, on devices without matrix units. Its shader is
// shaders/gemm/scalar.comp.
#include "host/ops/gemm/families/common.h"

namespace anygemm::host {
namespace {

constexpr Kernel dot(Extent grid, Extent fragments, uint32_t stages) {
  return {
      .family = Family::dot, .mma_shape = {4, 4, 32}, .grid = grid, .fragments = fragments, .stages = stages};
}

// clang-format off
constexpr std::array kKernels{
    dot({16, 16, 1}, {2, 2, 2}, 2),
    dot({16, 8, 1}, {2, 2, 2}, 1),
    dot({16, 8, 1}, {1, 2, 2}, 1),
    dot({16, 8, 1}, {1, 1, 4}, 1),
    dot({32, 4, 1}, {1, 1, 4}, 1),
};
constexpr std::array kPortable{
    dot({16, 4, 1}, {1, 1, 4}, 1),
    dot({16, 8, 1}, {2, 1, 2}, 1),
};
// Short steps, where registers are scarce.
constexpr std::array kScarce{
    dot({16, 8, 1}, {1, 1, 2}, 1),
    dot({16, 4, 1}, {1, 1, 1}, 1),
};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "dot",
                                        .arithmetic_factor = 0.43,
                                        .shared_ops_per_byte = 0.2,
                                        .staging_ops_per_value = 21,
                                        .dequantize_ops_per_weight = 16,
                                        .step_ops_per_invocation = 33,
                                        .load_wait_seconds = 5.7e-07,
                                        .tile_seconds = 9.2e-07,
                                        .output_factor = 1,
                                        .extra_registers = 110,
                                        .unaligned_factor = 2}};

uint32_t operand_bytes(const Kernel& /*kernel*/, const Gemm& /*gemm*/) { return 1; }

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (gemm.has_portable_activations()) {
    append(lists.first, kPortable);
  } else if (gemm.has_fixed_order_at(Determinism::portable)) {
    return;
  }
  if (!is_quantized(gemm.a.type) && !gemm.is_int8()) return;
  append(lists.rest, kKernels);
  if (target.quirks.has_scarce_registers) append(lists.rest, kScarce);
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!target.facts.int8_dot_product && !gemm.has_portable_activations())
    return "the device has no fast int8 dot product (VK_KHR_shader_integer_dot_product)";
  if (!gemm.is_int8()) {
    if (!is_quantized(gemm.a.type)) return "dot kernels need a to be quantized or i8";
    if (!gemm.narrowing.int8 && !is_quantized_activations(gemm.b.packing))
      return "it rounds b to int8, and that narrowing is not allowed";
  }
  return register_tile_fault(kernel, gemm, kSubBlockLength);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  const Extent tile = kernel.tile();
  Footprint footprint{.threads = kernel.grid_size()};
  for (auto [input, rows] : {std::pair{gemm.a, uint64_t{tile.m}}, std::pair{gemm.b, uint64_t{tile.n}}}) {
    const uint64_t bytes =
        (rows + 1) * kSubBlockLength + (gemm.is_int8() ? 0 : rows * sub_block_factors(gemm) * sizeof(float));
    footprint.shared_bytes += bytes * kernel.fragments.k * kernel.stages;
    if (!is_quantized(input.type)) input.type = Type::i8;
    add_reads(footprint, input, round_up(divide_up(rows * tile.k, footprint.threads), kSubBlockLength),
              input.is_row_major || !gemm.is_int8() ? kSubBlockLength : 1);
  }
  add_register_tile(footprint, kernel, gemm, uint64_t{48} * kernel.fragments.k,
                    uint64_t{80} * kernel.fragments.k);
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  const bool reads_bytes = gemm.is_int8() && !(gemm.a.is_row_major && gemm.b.is_row_major);
  const uint64_t loads = tiling.footprint.load_registers;
  const uint64_t rows = uint64_t{4} * tiling.kernel.fragments.m;
  return 16 * rows + (reads_bytes ? loads * 8 / 5 : loads / 3) + unpacked_registers(rows, tiling.target) +
         portable_registers(tiling);
}

// It ranks below the matrix family, unless B is packed in the form that only this one reads.
uint32_t batch_rank(const Gemm& gemm, const Target& target) {
  if (is_quantized_activations(gemm.b.packing)) return 3;
  return is_quantized(gemm.a.type) && gemm.narrowing.int8 && target.facts.int8_dot_product ? 1 : 0;
}

uint32_t interleave_k(const Kernel& /*kernel*/, const Gemm& /*gemm*/) { return 2 * kSubBlockLength; }

}  // namespace

extern const KernelFamily kDotFamily{.id = Family::dot,
                                     .name = "dot",
                                     .quantizes_activations = true,
                                     .candidates = candidates,
                                     .fault = fault,
                                     .footprint = footprint_of,
                                     .other_registers = other_registers,
                                     .costs = kCosts,
                                     .operand_bytes = operand_bytes,
                                     .fetches_bytes = true,
                                     .is_portable = true,
                                     .batch_rank = batch_rank,
                                     .interleave_k = interleave_k};

}  // namespace anygemm::host
