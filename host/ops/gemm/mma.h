#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/problem.h"

// The matrix units (tensor cores) of a device, and the types and packings that go with them.
namespace anygemm::host {

Type element_type(MmaType type);
uint32_t mma_operand_bytes(const Kernel& kernel, const Gemm& gemm);
Packing packing_for(MmaType type);
std::optional<MmaType> mma_type_of(Packing packing);

// Whether a kernel takes B as 8-bit activations, and the form that those have for a GEMM.
bool reads_quantized_activations(const Kernel& kernel, const Gemm& gemm);
Packing activation_packing(const Gemm& gemm);

bool device_has_mma(const DeviceFacts& facts, MmaType type, Extent mma_shape);

// The shape in which operands are packed, and the catalogue's kernels work: the one that does the most in one
// operation, and among equals the squarest.
std::optional<Extent> main_mma_shape(const DeviceFacts& facts, MmaType type);
// A listed matrix kernel with the device's MMA shape, and the load paths for inputs that are already packed.
// Nothing if the device lacks the type.
std::optional<Kernel> fitted_to_device(Kernel kernel, MmaType type, const Gemm& gemm, const Target& target);

// Why the device, or the inputs, cannot use a kernel's MMA type and shape; nothing if they can.
std::string mma_device_fault(const Kernel& kernel, const Target& target);
std::string mma_inputs_fault(const Kernel& kernel, const Gemm& gemm);
// The MMA type that GEMMs like this one would use, if any. A's own type comes first, as it rounds the least.
std::optional<MmaType> usable_mma_type(const Gemm& gemm, const Target& target);

// Whether quantized weights go to the int8 matrix units, with 8-bit activations, rather than to the f16 ones.
bool prefers_int8_matrices(const Gemm& gemm, const Target& target);

// The fragments along K whose codes lie together in prepacked weights; nothing if weights cannot be prepacked
// for this MMA shape.
std::optional<uint32_t> prepacked_fragments(Extent mma_shape, const Target& target);
bool can_prepack(Type format, Extent mma_shape, const Target& target);

}  // namespace anygemm::host
