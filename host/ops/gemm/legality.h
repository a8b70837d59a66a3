#pragma once

#include <optional>
#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// Why a kernel cannot compute this product on this device, or nothing if it can. Callers may force any
// name that parses, so this covers every assumption that the shaders make.
std::string why_illegal(const Kernel& kernel, const Gemm& gemm, const Target& target);

// The part of that which concerns a matrix unit, whatever the tile.
std::string why_mma_is_unusable(MmaType type, Extent mma_shape, const Gemm& gemm, const Target& target);

// The matrix unit that products like this one would use, if any. One of A's own type rounds the least.
std::optional<MmaType> usable_mma_type(const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
