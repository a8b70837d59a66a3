// Quantized weights and 8-bit activations on int8 matrix units, which multiply each sub-block before it is
// scaled. The dot_matrix family, shaders/gemm/dot_matrix.comp, serves the run level. The portable matrix
// family, shaders/gemm/portable_matrix.comp, has the same tiles, and its kernels are named "matrix".
#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/name_codec.h"

namespace anygemm::host {
namespace {

// Until they are fitted to a device, the fragments along K count sub-blocks.
constexpr Kernel matrix(Extent grid, Extent fragments, uint32_t stages) {
  return {.family = Family::matrix,
          .mma_type = MmaType::int8,
          .grid = grid,
          .fragments = fragments,
          .stages = stages};
}

// clang-format off
constexpr std::array kPortable{
    matrix({4, 1, 1}, {1, 1, 4}, 1),
    matrix({4, 1, 1}, {1, 2, 4}, 1),
    matrix({2, 2, 1}, {2, 2, 4}, 1),
    matrix({4, 1, 1}, {2, 1, 2}, 2),
    matrix({4, 1, 1}, {2, 2, 2}, 2),
    matrix({2, 2, 1}, {2, 4, 2}, 2),
    matrix({4, 2, 1}, {2, 4, 2}, 1),
};
// The first is the tile that was measured as best on Strix Halo, in llama.cpp's pull request 27952.
constexpr std::array kRun{
    matrix({4, 4, 1}, {2, 2, 4}, 1),
    matrix({4, 2, 1}, {2, 2, 2}, 1),
    matrix({4, 2, 1}, {2, 2, 1}, 1),
};
// Where registers are scarce, a tile grows by its subgroups.
constexpr std::array kScarce{
    matrix({8, 4, 1}, {2, 2, 2}, 1),
    matrix({8, 4, 1}, {2, 2, 1}, 1),
    matrix({8, 2, 1}, {2, 1, 2}, 1),
};
constexpr uint64_t kMostNarrowColumns = 96;
constexpr std::array kNarrow{
    matrix({4, 1, 1}, {1, 2, 4}, 1),
    matrix({4, 1, 1}, {1, 1, 4}, 1),
};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "portable_matrix",
                                        .arithmetic_factor = 0.28,
                                        .shared_ops_per_byte = 1.6,
                                        .staging_ops_per_value = 8.1,
                                        .dequantize_ops_per_weight = 18,
                                        .step_ops_per_invocation = 180,
                                        .load_wait_seconds = 3.1e-07,
                                        .tile_seconds = 4.1e-07,
                                        .output_factor = 0.26,
                                        .extra_registers = 67,
                                        .unaligned_factor = 3.1,
                                        .scaling_ops_per_dot = 17}};

// Not fitted: the portable family's, with fewer operations to scale a sub-block, and stores that are as cheap
// as those of the dot family.
constexpr std::array kRunCosts{KernelCosts{.name = "dot_matrix",
                                           .arithmetic_factor = 0.28,
                                           .shared_ops_per_byte = 1.6,
                                           .staging_ops_per_value = 4,
                                           .dequantize_ops_per_weight = 9,
                                           .step_ops_per_invocation = 180,
                                           .load_wait_seconds = 3.1e-07,
                                           .tile_seconds = 4.1e-07,
                                           .output_factor = 0.26,
                                           .extra_registers = 67,
                                           .unaligned_factor = 3.1,
                                           .scaling_ops_per_dot = 6}};

void add_fitted(std::span<const Kernel> kernels, Family family, const Gemm& gemm, const Target& target,
                KernelLists& lists) {
  for (const Kernel& listed : kernels) {
    std::optional<Kernel> kernel = fitted_to_device(listed, MmaType::int8, gemm, target);
    if (!kernel) return;
    kernel->fragments.k *= std::max(kSubBlockLength / kernel->mma_shape.k, 1U);
    kernel->family = family;
    lists.rest.push_back(*kernel);
  }
}

void portable_candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  add_fitted(kPortable, Family::matrix, gemm, target, lists);
}

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (!prefers_int8_matrices(gemm, target)) return;
  add_fitted(kRun, Family::dot_matrix, gemm, target, lists);
  if (target.quirks.has_scarce_registers) add_fitted(kScarce, Family::dot_matrix, gemm, target, lists);
  if (gemm.n <= kMostNarrowColumns) add_fitted(kNarrow, Family::dot_matrix, gemm, target, lists);
}

void spell(NameCodec& name, Kernel& kernel) {
  kernel.mma_type = MmaType::int8;
  name.tile(kernel);
}

std::string tile_fault(const Kernel& kernel, const Target& target) {
  if (std::string fault = mma_device_fault(kernel, target); !fault.empty()) return fault;
  if (kernel.grid.k != 1) return "with 8-bit activations, a grid (-w) must be 1 along K";
  if (kernel.mma_shape.k > kSubBlockLength ||
      kernel.mma_shape.m * kernel.mma_shape.n < 4 * target.matrix_subgroup_size()) {
    return "with 8-bit activations, an MMA shape (-u) must be at most 32 along K, and give each invocation "
           "at least 4 accumulators";
  }
  return {};
}

std::string portable_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (kernel.mma_type != MmaType::int8) return "floating-point matrix units are not portable";
  if (kernel.a_packed || kernel.b_packed || kernel.narrow_n != 0 || kernel.split_f16)
    return "a portable matrix kernel must stage both inputs (-ss), without -n or -pairs";
  const std::string fault = tile_fault(kernel, target);
  return fault.empty() ? chunk_fault(kernel, gemm) : fault;
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!is_quantized(gemm.a.type)) return "dot_matrix kernels need a to be quantized";
  if (!gemm.narrowing.int8 && !is_quantized_activations(gemm.b.packing))
    return "it rounds b to int8, and that narrowing is not allowed";
  // Some formats add up their activations with a dot product.
  if (!target.facts.int8_dot_product)
    return "the device has no fast int8 dot product (VK_KHR_shader_integer_dot_product)";
  return tile_fault(kernel, target);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t sub_blocks = tile.k / kSubBlockLength;
  const uint64_t mma_results = uint64_t{kernel.mma_shape.m} * kernel.mma_shape.n;
  Footprint footprint{
      .threads = uint64_t{kernel.grid_size()} * target.matrix_subgroup_size(),
      .shared_bytes = code_table_bytes(gemm) + kGuardBytes + kernel.grid_size() * mma_results * sizeof(float),
      .accumulators = mma_results * kernel.fragments.m * kernel.fragments.n / target.matrix_subgroup_size(),
      .least_steps = gemm.has_portable_activations() ? divide_up(kChunkLength, tile.k) : 1};
  const bool has_gaps = info(gemm.a.type).scale_length < kernel.mma_shape.k;
  for (const auto& [rows, words] : {std::pair{tile.m, has_gaps ? 3 : 2}, std::pair{tile.n, 2}}) {
    footprint.shared_bytes +=
        (((sub_blocks * words) | 1U) * 16 + sub_blocks * sub_block_factors(gemm) * sizeof(float)) * rows *
        kernel.stages;
  }
  add_reads(footprint, gemm.a, divide_up(uint64_t{tile.m} * tile.k, footprint.threads), kSubBlockLength);
  const uint64_t b_blocks = divide_up(tile.n * sub_blocks, footprint.threads);
  // The second term is the fragments of the scales.
  footprint.load_registers += b_blocks * kActivationBlockBytes / 4 + 8 * uint64_t{kernel.fragments.m};
  footprint.item_iterations = footprint.accumulators / 4 * kQuadIterations;
  footprint.step_iterations = 2 * (footprint.step_iterations + b_blocks * kRunIterations) +
                              sub_blocks * (20 * footprint.accumulators + 16);
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const uint64_t sub_blocks = tiling.tile.k / kSubBlockLength;
  const uint64_t factors = sub_block_factors(tiling.gemm);
  return 12 + tiling.footprint.accumulators +
         sub_blocks * (tiling.kernel.fragments.m + 1) * (2 * factors + 1);
}

uint64_t portable_other_registers(const Tiling& tiling) {
  return 40 + tiling.footprint.accumulators + tiling.footprint.load_registers * 7 / 10 +
         portable_registers(tiling);
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  key.use_matrix_units(tiling.kernel.mma_shape, tiling.target);
}

}  // namespace

extern const KernelFamily kDotMatrixFamily{.id = Family::dot_matrix,
                                           .name = "dot_matrix",
                                           .spell = spell,
                                           .uses_matrix_units = true,
                                           .quantizes_activations = true,
                                           .candidates = candidates,
                                           .fault = fault,
                                           .footprint = footprint_of,
                                           .other_registers = other_registers,
                                           .costs = kRunCosts,
                                           .operand_bytes = mma_operand_bytes,
                                           .set_constants = set_constants};

extern const KernelFamily kPortableMatrixFamily{.id = Family::matrix,
                                                .name = "matrix",
                                                .takes_over = has_portable_activations,
                                                .uses_matrix_units = true,
                                                .quantizes_activations = true,
                                                .candidates = portable_candidates,
                                                .fault = portable_fault,
                                                .footprint = footprint_of,
                                                .other_registers = portable_other_registers,
                                                .costs = kCosts,
                                                .operand_bytes = mma_operand_bytes,
                                                .set_constants = set_constants,
                                                .is_portable = true};

}  // namespace anygemm::host
