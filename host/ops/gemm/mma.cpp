#include "host/ops/gemm/mma.h"

#include <algorithm>
#include <bit>
#include <string>
#include <tuple>

#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {

Type element_type(MmaType type) {
  if (type == MmaType::int8) return Type::i8;
  return type == MmaType::f16 ? Type::f16 : Type::bf16;
}

uint32_t mma_operand_bytes(const Kernel& kernel, const Gemm& /*gemm*/) {
  return element_bytes(element_type(kernel.mma_type));
}

Packing packing_for(MmaType type) {
  if (type == MmaType::int8) return Packing::int8_fragments;
  return type == MmaType::f16 ? Packing::f16_fragments : Packing::bf16_fragments;
}

std::optional<MmaType> mma_type_of(Packing packing) {
  for (const MmaType type : {MmaType::f16, MmaType::bf16, MmaType::int8}) {
    if (packing_for(type) == packing) return type;
  }
  return std::nullopt;
}

bool reads_quantized_activations(const Kernel& kernel, const Gemm& gemm) {
  return family_of(kernel, gemm).quantizes_activations && !gemm.is_int8();
}

Packing activation_packing(const Gemm& gemm) {
  return gemm.determinism == Determinism::portable ? Packing::portable_activations
                                                   : Packing::int8_activations;
}

bool device_has_mma(const DeviceFacts& facts, MmaType type, Extent mma_shape) {
  const auto gives_shape = [&](const MatrixShape& shape) {
    if (shape.type != type) return false;
    if (!facts.flexible_matrix_shapes) return mma_shape == Extent{shape.m, shape.n, shape.k};
    return mma_shape.m % shape.m == 0 && mma_shape.n % shape.n == 0 && mma_shape.k % shape.k == 0;
  };
  return facts.full_subgroups &&
         std::any_of(facts.matrix_shapes.begin(), facts.matrix_shapes.end(), gives_shape);
}

std::optional<Extent> main_mma_shape(const DeviceFacts& facts, MmaType type) {
  std::optional<Extent> best;
  const auto merit = [](Extent mma_shape) {
    return std::tuple{mma_shape.m * mma_shape.n * mma_shape.k, std::min(mma_shape.m, mma_shape.n)};
  };
  for (const MatrixShape& shape : facts.matrix_shapes) {
    Extent mma_shape{shape.m, shape.n, shape.k};
    if (shape.type != type || !std::has_single_bit(mma_shape.m * mma_shape.n * mma_shape.k)) continue;
    // Each row or column of a fragment in shared memory must be whole 16-byte words.
    if (type == MmaType::int8 && facts.flexible_matrix_shapes) {
      mma_shape = {std::max(mma_shape.m, 16U), std::max(mma_shape.n, 16U), std::max(mma_shape.k, 16U)};
    }
    if (!best || merit(mma_shape) > merit(*best)) best = mma_shape;
  }
  return best;
}

std::optional<Kernel> fitted_to_device(Kernel kernel, MmaType type, const Gemm& gemm, const Target& target) {
  const std::optional<Extent> widest = main_mma_shape(target.facts, type);
  if (!widest) return std::nullopt;
  kernel.mma_type = type;
  kernel.mma_shape = *widest;
  kernel.a_packed = kernel.a_packed || gemm.a.is_in_fragments();
  if (gemm.b.is_in_fragments() && !kernel.b_packed) {
    kernel.b_packed = true;
    kernel.b_copied = kernel.pipelined_at != 0;
  }
  if (kernel.narrow_n != 0 && !kernel.b_packed && !gemm.has_fixed_order_at(Determinism::batch)) {
    // A narrow tile takes the shape that has the same A and the fewest columns.
    for (const MatrixShape& shape : target.facts.matrix_shapes) {
      if (shape.type == type && shape.m == widest->m && shape.k == widest->k)
        kernel.mma_shape.n = std::min(kernel.mma_shape.n, shape.n);
    }
  }
  if (kernel.narrow_n >= kernel.mma_shape.n || kernel.b_packed) kernel.narrow_n = 0;
  return kernel;
}

std::string mma_device_fault(const Kernel& kernel, const Target& target) {
  const DeviceFacts& facts = target.facts;
  const Extent shape = kernel.mma_shape;
  if (!device_has_mma(facts, kernel.mma_type, shape)) {
    return "the device has no " + std::string(mma_type_name(kernel.mma_type)) +
           " matrix units of this MMA shape (VK_KHR_cooperative_matrix)";
  }
  if (target.quirks.avoid_matrix_units) return "this driver's matrix units are known to be slow or faulty";
  for (const uint32_t side : {shape.m, shape.n, shape.k}) {
    if (!std::has_single_bit(side) || side < 8 || side > kPackSide)
      return "each side of the MMA shape (-u) must be 8, 16, 32 or 64";
  }
  if (shape.k * element_bytes(element_type(kernel.mma_type)) % 16 != 0)
    return "the MMA shape (-u) must be a multiple of 16 bytes along K";
  // The pack pass needs its subgroups too.
  const uint32_t subgroups = std::max(kernel.grid_size(), kPassThreads / target.matrix_subgroup_size());
  if (!facts.choose_subgroup_size || subgroups <= facts.max_subgroups) return {};
  return "it needs " + std::to_string(subgroups) + " subgroups in a workgroup; the device allows " +
         std::to_string(facts.max_subgroups);
}

std::string mma_inputs_fault(const Kernel& kernel, const Gemm& gemm) {
  const MmaType type = kernel.mma_type;
  const Type element = element_type(type);
  if (gemm.is_f64() || gemm.is_int8() != (type == MmaType::int8) ||
      (is_quantized(gemm.a.type) && type != MmaType::f16)) {
    return std::string(mma_type_name(type)) + " matrix units cannot multiply " +
           std::string(info(gemm.a.type).name);
  }
  const bool may_narrow =
      (type == MmaType::f16 && gemm.narrowing.f16) || (type == MmaType::bf16 && gemm.narrowing.bf16);
  for (const auto& [input, rows] : {std::pair{&gemm.a, kernel.mma_shape.m}, {&gemm.b, kernel.mma_shape.n}}) {
    if (input->is_in_fragments() && !is_quantized(input->type)) continue;
    if (input->type != element && !may_narrow) {
      return input->name() + " is " + std::string(info(input->type).name) + ", and narrowing to " +
             std::string(info(element).name) + " is not allowed";
    }
    if (!input->is_row_major && rows * element_bytes(element) % 16 != 0)
      return "its MMA shape (-u) is too narrow for " + input->name() + ", which is not contiguous along K";
  }
  return {};
}

std::optional<MmaType> usable_mma_type(const Gemm& gemm, const Target& target) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return std::nullopt;
  const bool bf16_first = gemm.a.type == Type::bf16;
  for (const MmaType type : {bf16_first ? MmaType::bf16 : MmaType::f16,
                             bf16_first ? MmaType::f16 : MmaType::bf16, MmaType::int8}) {
    const std::optional<Extent> shape = main_mma_shape(target.facts, type);
    if (!shape) continue;
    const Kernel kernel{.mma_type = type, .mma_shape = *shape};
    if (mma_device_fault(kernel, target).empty() && mma_inputs_fault(kernel, gemm).empty()) return type;
  }
  return std::nullopt;
}

bool prefers_int8_matrices(const Gemm& gemm, const Target& target) {
  return target.quirks.prefers_int8_matrices && is_quantized(gemm.a.type) && gemm.narrowing.int8 &&
         gemm.determinism == Determinism::run && target.facts.int8_dot_product &&
         !target.quirks.avoid_matrix_units && main_mma_shape(target.facts, MmaType::int8).has_value();
}

std::optional<uint32_t> prepacked_fragments(Extent mma_shape, const Target& target) {
  constexpr uint32_t kLaneCodes = 32;
  constexpr uint32_t kShortestScaleLength = 16;
  const uint32_t codes = mma_shape.m * mma_shape.k / target.matrix_subgroup_size();
  if (target.quirks.lanes_copy_operands || codes < 2 || codes > kLaneCodes ||
      mma_shape.k > kShortestScaleLength)
    return std::nullopt;
  const uint32_t fragments = kLaneCodes / codes;
  if (fragments * mma_shape.k % kSubBlockLength != 0) return std::nullopt;
  return fragments;
}

bool can_prepack(Type format, Extent mma_shape, const Target& target) {
  const std::optional<uint32_t> fragments = prepacked_fragments(mma_shape, target);
  if (!fragments || info(format).decoding == Decoding::base_three) return false;
  // Each lane looks up whole quads, and a pair of lanes an octet.
  const uint32_t row_lanes = target.quirks.fragment_row_lanes;
  return !has_codebook(format) || (4 * row_lanes >= mma_shape.k && row_lanes <= mma_shape.k &&
                                   *fragments <= 8 && mma_shape.k % 8 == 0);
}

}  // namespace anygemm::host
