#include "host/plan/units.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "host/plan/shader_interface.h"

namespace anygemm::host {

Type element_type(UnitType unit) {
  if (unit == UnitType::int8) return Type::i8;
  return unit == UnitType::f16 ? Type::f16 : Type::bf16;
}

Packing packing_for(UnitType unit) {
  if (unit == UnitType::int8) return Packing::int8_fragments;
  return unit == UnitType::f16 ? Packing::f16_fragments : Packing::bf16_fragments;
}

std::optional<UnitType> unit_type_of(Packing packing) {
  for (const UnitType unit : {UnitType::f16, UnitType::bf16, UnitType::int8}) {
    if (packing_for(unit) == packing) return unit;
  }
  return std::nullopt;
}

bool reads_records(const Kernel& kernel, const Product& product) {
  return (kernel.family == Family::dot && !product.is_int8()) ||
         (kernel.family != Family::scalar && product.has_portable_records());
}

Packing records_for(const Product& product) {
  return product.determinism == Determinism::portable ? Packing::portable_records : Packing::int8_records;
}

bool device_has_unit(const DeviceFacts& facts, UnitType type, Extent unit) {
  const auto gives_unit = [&](const MatrixShape& shape) {
    if (shape.type != type) return false;
    if (!facts.flexible_matrix_shapes) return unit == Extent{shape.m, shape.n, shape.k};
    return unit.m % shape.m == 0 && unit.n % shape.n == 0 && unit.k % shape.k == 0;
  };
  return facts.full_subgroups &&
         std::any_of(facts.matrix_shapes.begin(), facts.matrix_shapes.end(), gives_unit);
}

std::optional<Extent> main_unit(const DeviceFacts& facts, UnitType type) {
  std::optional<Extent> best;
  const auto merit = [](Extent unit) {
    return std::tuple{unit.m * unit.n * unit.k, std::min(unit.m, unit.n)};
  };
  for (const MatrixShape& shape : facts.matrix_shapes) {
    Extent unit{shape.m, shape.n, shape.k};
    if (shape.type != type || !std::has_single_bit(unit.m * unit.n * unit.k)) continue;
    // A line of a staged fragment is whole 16-byte words.
    if (type == UnitType::int8 && facts.flexible_matrix_shapes) {
      unit = {std::max(unit.m, 16U), std::max(unit.n, 16U), std::max(unit.k, 16U)};
    }
    if (!best || merit(unit) > merit(*best)) best = unit;
  }
  return best;
}

Extent narrow_unit(const DeviceFacts& facts, UnitType type, Extent main) {
  for (const MatrixShape& shape : facts.matrix_shapes) {
    if (shape.type == type && shape.m == main.m && shape.k == main.k) main.n = std::min(main.n, shape.n);
  }
  return main;
}

std::optional<uint32_t> bundle_units(Extent unit, const Target& target) {
  constexpr uint32_t kLaneCodes = 32;
  constexpr uint32_t kShortestScaleLength = 16;
  const uint32_t codes = unit.m * unit.k / target.matrix_lanes();
  if (target.quirks.lanes_copy_operands || codes < 2 || codes > kLaneCodes || unit.k > kShortestScaleLength)
    return std::nullopt;
  const uint32_t units = kLaneCodes / codes;
  if (units * unit.k % kSliceLength != 0) return std::nullopt;
  return units;
}

}  // namespace anygemm::host
