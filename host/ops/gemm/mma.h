#pragma once

#include <cstdint>
#include <optional>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/problem.h"

// The matrix units of a device, and the types and packings that go with them.
namespace anygemm::host {

Type element_type(MmaType mma_shape);
Packing packing_for(MmaType mma_shape);
std::optional<MmaType> mma_type_of(Packing packing);

// Whether a kernel takes B as 8-bit activations, and the form that those have for a product.
bool reads_quantized_activations(const Kernel& kernel, const Gemm& gemm);
Packing records_for(const Gemm& gemm);

bool device_has_mma(const DeviceFacts& facts, MmaType type, Extent mma_shape);

// The shape in which operands are packed, and the catalogue's kernels work: the one that does the most in one
// operation, and among equals the squarest.
std::optional<Extent> main_mma_shape(const DeviceFacts& facts, MmaType type);
// The shape with the same A and the fewest columns.
Extent narrow_mma_shape(const DeviceFacts& facts, MmaType type, Extent main);

// The units of depth in a bundle of packed quantized weights (shaders/gemm/load/bundle_order.glsl); nothing
// if this unit cannot read bundles.
std::optional<uint32_t> bundle_units(Extent mma_shape, const Target& target);

}  // namespace anygemm::host
