#include "host/ops/gemm/mma.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {

Type element_type(MmaType mma_shape) {
  if (mma_shape == MmaType::int8) return Type::i8;
  return mma_shape == MmaType::f16 ? Type::f16 : Type::bf16;
}

Packing packing_for(MmaType mma_shape) {
  if (mma_shape == MmaType::int8) return Packing::int8_fragments;
  return mma_shape == MmaType::f16 ? Packing::f16_fragments : Packing::bf16_fragments;
}

std::optional<MmaType> mma_type_of(Packing packing) {
  for (const MmaType mma_shape : {MmaType::f16, MmaType::bf16, MmaType::int8}) {
    if (packing_for(mma_shape) == packing) return mma_shape;
  }
  return std::nullopt;
}

bool reads_quantized_activations(const Kernel& kernel, const Gemm& gemm) {
  return (kernel.family == Family::dot && !gemm.is_int8()) ||
         (kernel.family != Family::scalar && gemm.has_portable_activations());
}

Packing records_for(const Gemm& gemm) {
  return gemm.determinism == Determinism::portable ? Packing::portable_activations
                                                   : Packing::int8_activations;
}

bool device_has_mma(const DeviceFacts& facts, MmaType type, Extent mma_shape) {
  const auto gives_unit = [&](const MatrixShape& shape) {
    if (shape.type != type) return false;
    if (!facts.flexible_matrix_shapes) return mma_shape == Extent{shape.m, shape.n, shape.k};
    return mma_shape.m % shape.m == 0 && mma_shape.n % shape.n == 0 && mma_shape.k % shape.k == 0;
  };
  return facts.full_subgroups &&
         std::any_of(facts.matrix_shapes.begin(), facts.matrix_shapes.end(), gives_unit);
}

std::optional<Extent> main_mma_shape(const DeviceFacts& facts, MmaType type) {
  std::optional<Extent> best;
  const auto merit = [](Extent mma_shape) {
    return std::tuple{mma_shape.m * mma_shape.n * mma_shape.k, std::min(mma_shape.m, mma_shape.n)};
  };
  for (const MatrixShape& shape : facts.matrix_shapes) {
    Extent mma_shape{shape.m, shape.n, shape.k};
    if (shape.type != type || !std::has_single_bit(mma_shape.m * mma_shape.n * mma_shape.k)) continue;
    // A line of a staged fragment is whole 16-byte words.
    if (type == MmaType::int8 && facts.flexible_matrix_shapes) {
      mma_shape = {std::max(mma_shape.m, 16U), std::max(mma_shape.n, 16U), std::max(mma_shape.k, 16U)};
    }
    if (!best || merit(mma_shape) > merit(*best)) best = mma_shape;
  }
  return best;
}

Extent narrow_mma_shape(const DeviceFacts& facts, MmaType type, Extent main) {
  for (const MatrixShape& shape : facts.matrix_shapes) {
    if (shape.type == type && shape.m == main.m && shape.k == main.k) main.n = std::min(main.n, shape.n);
  }
  return main;
}

std::optional<uint32_t> bundle_units(Extent mma_shape, const Target& target) {
  constexpr uint32_t kLaneCodes = 32;
  constexpr uint32_t kShortestScaleLength = 16;
  const uint32_t codes = mma_shape.m * mma_shape.k / target.matrix_subgroup_size();
  if (target.quirks.lanes_copy_operands || codes < 2 || codes > kLaneCodes ||
      mma_shape.k > kShortestScaleLength)
    return std::nullopt;
  const uint32_t units = kLaneCodes / codes;
  if (units * mma_shape.k % kSubBlockLength != 0) return std::nullopt;
  return units;
}

}  // namespace anygemm::host
