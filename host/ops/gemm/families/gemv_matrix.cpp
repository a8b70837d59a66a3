// The gemv_matrix family, shaders/gemv/matrix.comp: prepacked weights times up to 8 tokens, on matrix units
// and in one dispatch. Its subgroups spread along K.
#include <bit>

#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/name_codec.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kOctet = 8;

constexpr std::array kSubgroups{2U, 4U, 8U, 12U, 16U};
// The panels of rows in a tile. There are many sizes, so that one makes whole waves of workgroups.
constexpr std::array kPanels{1U, 2U, 3U, 4U, 5U, 6U, 7U, 8U, 10U, 12U, 14U, 16U};

constexpr std::array kCosts{KernelCosts{.name = "gemv_matrix",
                                        .arithmetic_factor = 0.43,
                                        .shared_ops_per_byte = 0.2,
                                        .staging_ops_per_value = 54,
                                        .dequantize_ops_per_weight = 1.5,
                                        .step_ops_per_invocation = 41,
                                        .load_wait_seconds = 7.5e-07,
                                        .tile_seconds = 4.7e-08,
                                        .output_factor = 16,
                                        .extra_registers = 80,
                                        .unaligned_factor = 2,
                                        .packed_ops_per_value = 0.5,
                                        .prepacked_ops_per_scale = 19,
                                        .high_bits_ops_per_weight = 3}};

void spell(NameCodec& name, Kernel& kernel) {
  kernel.mma_type =
      static_cast<MmaType>(name.one_of("-", kMmaTypeNames, static_cast<size_t>(kernel.mma_type)));
  name.tile(kernel);
  name.optional_number("-n", kernel.narrow_n);
  kernel.a_packed = true;
}

uint32_t step_of(const Kernel& kernel) { return kernel.fragments.k * kernel.mma_shape.k; }

uint32_t group_length(const Gemm& gemm) {
  return is_quantized(gemm.a.type) ? info(gemm.a.type).scale_length : kSubBlockLength;
}

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  const std::optional<MmaType> type = mma_type_of(gemm.a.packing);
  if (!type || !has_few_tokens(gemm) || gemm.has_fixed_order() || gemm.is_int8()) return;
  auto columns = static_cast<uint32_t>(std::bit_ceil(gemm.n));
  Kernel kernel{
      .family = Family::gemv_matrix, .mma_type = *type, .mma_shape = gemm.a_form.mma_shape, .a_packed = true};
  Extent& shape = kernel.mma_shape;
  for (const MatrixShape& other : target.facts.matrix_shapes) {
    if (other.type == *type && other.m == shape.m && other.k == shape.k && other.n >= columns)
      shape.n = std::min(shape.n, other.n);
  }
  // Each lane takes 8 activations of a token in a step, and a longer step would fill the registers.
  const uint32_t step = kOctet * target.matrix_subgroup_size();
  columns = std::max({columns, shape.n * kSubBlockLength / step, shape.n / kOctet});
  kernel.narrow_n = columns < shape.n ? columns : 0;
  for (const uint32_t subgroups : kSubgroups) {
    for (const uint32_t panels : kPanels) {
      kernel.grid = {1, 1, subgroups};
      kernel.fragments = {panels, 1, step / shape.k};
      lists.rest.push_back(kernel);
    }
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!gemm.a.is_in_fragments())
    return "a gemv_matrix kernel needs weights that were packed for matrix units";
  for (const std::string& found : {mma_device_fault(kernel, target), mma_inputs_fault(kernel, gemm)}) {
    if (!found.empty()) return found;
  }
  const Extent shape = kernel.mma_shape;
  const uint32_t lanes = target.matrix_subgroup_size();
  if (shape.m != gemm.a_form.mma_shape.m || shape.k != gemm.a_form.mma_shape.k)
    return "its MMA shape (-u) must have the M and K that the weights were packed for";
  if (target.quirks.lanes_copy_operands || lanes < std::max(shape.m, shape.n / 2) || lanes > 8 * shape.m ||
      shape.k * shape.n < 2 * lanes || shape.m * shape.k < 4 * lanes) {
    return "this device's subgroups do not divide a fragment of this MMA shape (-u) among their lanes";
  }
  if (kernel.grid.m != 1 || kernel.fragments.n != 1 || !std::has_single_bit(kernel.tile().n) ||
      kernel.narrow_n >= shape.n) {
    return "a gemv_matrix kernel's grid (-w) must be 1 along M, its fragments (-r) 1 along N, and its "
           "columns "
           "(-n) a power of two below the MMA shape's";
  }
  const uint32_t least_step = std::max(kOctet, kSubBlockLength / shape.m) * lanes;
  const uint32_t spread = shape.n / kernel.tile().n;
  if (!std::has_single_bit(step_of(kernel)) ||
      step_of(kernel) < std::max(least_step, spread * group_length(gemm)) || spread > kOctet ||
      shape.k > group_length(gemm)) {
    return "its fragments (-r) along K must be a power of two, and give each lane 8 activations and each "
           "column "
           "of the MMA shape a scale";
  }
  return gemv_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent shape = kernel.mma_shape;
  const uint64_t lanes = target.matrix_subgroup_size();
  const uint64_t step = step_of(kernel);
  const uint64_t panels = kernel.fragments.m;
  const uint64_t columns = kernel.tile().n;
  const uint64_t rounds = step * columns / (group_length(gemm) * shape.n);
  const uint64_t scratch = std::max(shape.n * ((rounds * group_length(gemm) / kOctet) | 1U),
                                    shape.m * ((rounds * shape.n / 4) | 1U));
  const uint64_t own_sums = columns * step / group_length(gemm) * shape.m / lanes;
  const uint64_t stages = is_quantized(gemm.a.type) ? 2 : 1;

  Footprint footprint{
      .threads = kernel.grid_size() * lanes,
      .shared_bytes =
          kernel.grid.k * (16 * scratch + 4 * columns * (panels * shape.m + 1)) + code_table_bytes(gemm),
      .accumulators = columns,
      .load_registers = stages * divide_up(bytes_of(gemm.a.type, shape.m * step), 4 * lanes) + own_sums,
      .loads_in_turn = panels};
  // A norm adds its weights and its sums of squares: 20 to 44 registers on an H200.
  if (gemm.has_norm) footprint.load_registers += 16 * std::min<uint64_t>(columns, 2);
  const uint64_t panel_iterations =
      kernel.fragments.k * (shape.m * shape.k / lanes + 16) + 4 * own_sums + 48 * (own_sums / columns);
  footprint.step_iterations =
      panels * panel_iterations + 8 * columns * (step / lanes + 1) + 16 * kernel.fragments.k;
  add_gemv_item(footprint, kernel, gemm, 3 * uint64_t{kernel.grid.k});
  footprint.item_iterations += 2 * divide_up(columns * panels * shape.m, lanes) + 8 * columns;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const uint64_t token_fragments =
      step_of(tiling.kernel) * tiling.kernel.mma_shape.n / (2 * tiling.target.matrix_subgroup_size());
  return 48 + token_fragments + 2 * uint64_t{tiling.tile.n};
}

std::string module_of(const Kernel& kernel, const Gemm& gemm) {
  return "gemv_matrix_" +
         std::string(is_quantized(gemm.a.type) ? info(gemm.a.type).name : mma_type_name(kernel.mma_type));
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  key.use_matrix_units(tiling.kernel.mma_shape, tiling.target);
  key.set(Constant::a_packed, true);
  key.set(Constant::lanes_in_lockstep, tiling.target.quirks.avoid_subgroup_barriers);
}

}  // namespace

extern const KernelFamily kGemvMatrixFamily{.id = Family::gemv_matrix,
                                            .name = "gemv_matrix",
                                            .spell = spell,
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
                                            .gives_bits_of = Family::matrix};

}  // namespace anygemm::host
