#pragma once

#include <cstdint>
#include <optional>

#include "host/plan/kernel.h"
#include "host/plan/problem.h"
#include "host/plan/product.h"
#include "host/plan/target.h"

// The matrix units of a device, and the types and packings that go with them.
namespace anygemm::host {

Type element_type(UnitType unit);
Packing packing_for(UnitType unit);
std::optional<UnitType> unit_type_of(Packing packing);

// Whether a kernel takes B as 8-bit activations, and the form that those have for a product.
bool reads_records(const Kernel& kernel, const Product& product);
Packing records_for(const Product& product);

bool device_has_unit(const DeviceFacts& facts, UnitType type, Extent unit);

// The shape in which operands are packed, and the catalogue's kernels work: the one that does the most in one
// operation, and among equals the squarest.
std::optional<Extent> main_unit(const DeviceFacts& facts, UnitType type);
// The shape with the same A and the fewest columns.
Extent narrow_unit(const DeviceFacts& facts, UnitType type, Extent main);

// The units of depth in a bundle of packed quantized weights (shaders/load/bundle_order.glsl); nothing if
// this unit cannot read bundles.
std::optional<uint32_t> bundle_units(Extent unit, const Target& target);

}  // namespace anygemm::host
