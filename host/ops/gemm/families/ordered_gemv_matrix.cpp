// The gemv_matrix family at the batch level, shaders/gemv/ordered_matrix.comp: prepacked quantized weights
// times up to 8 tokens in one dispatch, with the bits of the matrix family. Its stages (-b) are the runs of K
// that a subgroup takes at a time.
#include <bit>

#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kOctet = 8;
// The elements of the tokens that a workgroup stages at a time.
constexpr uint64_t kSpanElements = 8192;
// There are many heights of tile, so that one makes whole waves of workgroups.
constexpr std::array kPanels{1U, 2U, 3U, 4U, 6U, 7U, 8U, 14U, 16U};

constexpr std::array kCosts{KernelCosts{.name = "ordered_gemv_matrix",
                                        .arithmetic_factor = 0.3,
                                        .shared_ops_per_byte = 0.2,
                                        .staging_ops_per_value = 30,
                                        .dequantize_ops_per_weight = 4.5,
                                        .step_ops_per_invocation = 41,
                                        .load_wait_seconds = 7.5e-07,
                                        .tile_seconds = 2.5e-06,
                                        .output_factor = 16,
                                        .extra_registers = 56,
                                        .unaligned_factor = 2,
                                        .packed_ops_per_value = 0.5,
                                        .prepacked_ops_per_scale = 19,
                                        .high_bits_ops_per_weight = 3}};

bool takes_over(const Gemm& gemm) { return gemm.has_fixed_order_at(Determinism::batch); }

uint32_t interleave_k(const Kernel& kernel, const Gemm& gemm) {
  return family_of(Family::matrix).interleave_k(kernel, gemm);
}

void candidates(const Gemm& gemm, const Target& /*target*/, KernelLists& lists) {
  if (!is_quantized(gemm.a.type) || !gemm.a.is_in_fragments() || !has_few_tokens(gemm)) return;
  Kernel kernel{.family = Family::gemv_matrix, .mma_shape = gemm.a_form.mma_shape, .a_packed = true};
  const auto columns = static_cast<uint32_t>(std::bit_ceil(gemm.n));
  kernel.narrow_n = columns < kernel.mma_shape.n ? columns : 0;
  const uint32_t partials = std::max(order_of(kernel, gemm).interleave, 1U);
  for (const uint32_t subgroups : {4U, 8U, 16U}) {
    for (const uint32_t panels : kPanels) {
      for (const uint32_t stages : {1U, 2U}) {
        kernel.stages = stages;
        kernel.grid = {subgroups / partials, 1, partials};
        kernel.fragments = {panels, 1, interleave_k(kernel, gemm) / kernel.mma_shape.k};
        if (subgroups >= partials &&
            stages * kernel.grid.k * interleave_k(kernel, gemm) <= std::max<uint64_t>(gemm.k, 1024))
          lists.rest.push_back(kernel);
      }
    }
  }
}

std::vector<Kernel> as_it_is(Kernel kernel, const Gemm& /*gemm*/) { return {kernel}; }

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!is_quantized(gemm.a.type) || !gemm.a.is_in_fragments())
    return "at the batch level, a gemv_matrix kernel needs quantized weights that were packed for matrix "
           "units";
  for (const std::string& found : {mma_device_fault(kernel, target), mma_inputs_fault(kernel, gemm)}) {
    if (!found.empty()) return found;
  }
  const Extent shape = kernel.mma_shape;
  const uint32_t lanes = target.matrix_subgroup_size();
  if (shape != main_mma_shape(target.facts, kernel.mma_type) || shape != gemm.a_form.mma_shape)
    return "the batch level uses one MMA type and shape for every size, and this kernel has another";
  const uint32_t run = interleave_k(kernel, gemm);
  if (lanes % shape.m != 0 || kernel.fragments.k % prepacked_fragments(shape, target).value_or(1) != 0)
    return "this device's subgroups do not divide a run of K among their lanes";
  if (kernel.fragments.n != 1 || !std::has_single_bit(kernel.tile().n) || kernel.narrow_n >= shape.n ||
      !std::has_single_bit(kernel.grid_size()) || kernel.fragments.k * shape.k != run ||
      kernel.grid.k != std::max(order_of(kernel, gemm).interleave, 1U)) {
    return "at the batch level, a gemv_matrix kernel needs a subgroup (-w) for each partial sum and a run of "
           "fragments (-r) along K, 1 along N, "
           "and powers of two as its subgroups and its columns (-n)";
  }
  Kernel single = kernel;
  single.stages = 1;
  return gemv_fault(single, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent shape = kernel.mma_shape;
  const Extent tile = kernel.tile();
  const uint64_t lanes = target.matrix_subgroup_size();
  const uint64_t run = uint64_t{kernel.fragments.k} * shape.k;
  const uint64_t span = std::max(kSpanElements, uint64_t{tile.n} * tile.k * kernel.stages);
  const uint64_t groups = run / info(gemm.a.type).scale_length;
  const uint64_t lines = uint64_t{kernel.stages} * shape.m;
  const uint64_t scratch = std::max<uint64_t>(lines * divide_up(groups, 4), shape.m * shape.n / 4);
  Footprint footprint{
      .threads = kernel.grid_size() * lanes,
      .shared_bytes = 2 * (span + uint64_t{shape.n} * shape.k) + 16 * (kernel.grid_size() * scratch + 4) +
                      4 * (uint64_t{kernel.grid.k} * tile.n * tile.m + tile.m + tile.n) +
                      code_table_bytes(gemm),
      .accumulators = uint64_t{shape.m} * shape.n / lanes,
      .load_registers = kernel.stages * (2 * divide_up(bytes_of(gemm.a.type, shape.m * run), 4 * lanes) + 2),
      .loads_in_turn = kernel.fragments.m};
  const uint64_t staging = 160 * divide_up(uint64_t{tile.n} * tile.k / kOctet, footprint.threads);
  const bool stages_once = gemm.k * tile.n <= span;
  footprint.step_iterations =
      kernel.fragments.m * (kernel.fragments.k * (3 * shape.m * shape.k / lanes + 16) + 32 * groups + 32) +
      staging * (stages_once ? 1 : kernel.fragments.m);
  add_ordered_gemv_item(footprint, kernel, gemm, 2 * uint64_t{kernel.grid.k});
  footprint.item_iterations += 2 * (kernel.stages * footprint.step_iterations + 4 * staging);
  return footprint;
}

uint64_t other_registers(const Tiling& /*tiling*/) { return 88; }

std::string module_of(const Kernel& /*kernel*/, const Gemm& gemm) {
  return "gemv_ordered_" + std::string(info(gemm.a.type).name);
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  family_of(Family::gemv_matrix).set_constants(key, tiling);
  key.set(Constant::stages, tiling.kernel.stages);
  key.set(Constant::canonical_results, true);
  key.set(Constant::rounds_to_nearest, tiling.target.facts.rounds_to_nearest);
}

}  // namespace

extern const KernelFamily kOrderedGemvMatrixFamily{.id = Family::gemv_matrix,
                                                   .name = "gemv_matrix",
                                                   .takes_over = takes_over,
                                                   .uses_matrix_units = true,
                                                   .is_gemv = true,
                                                   .candidates = candidates,
                                                   .fault = fault,
                                                   .footprint = footprint_of,
                                                   .other_registers = other_registers,
                                                   .costs = kCosts,
                                                   .operand_bytes = mma_operand_bytes,
                                                   .module = module_of,
                                                   .set_constants = set_constants,
                                                   .interleave_k = interleave_k,
                                                   .batch_variants = as_it_is};

}  // namespace anygemm::host
