#pragma once

#include <optional>
#include <string>

#include "host/plan/kernel.h"
#include "host/plan/product.h"
#include "host/plan/target.h"

namespace anygemm::host {

// Why a kernel cannot compute this product on this device, or nothing if it can. Callers may force any
// name that parses, so this covers every assumption that the shaders make.
std::string why_illegal(const Kernel& kernel, const Product& product, const Target& target);

// The part of that which concerns a matrix unit, whatever the tile.
std::string why_unit_is_unusable(UnitType type, Extent unit, const Product& product, const Target& target);

// The matrix unit that products like this one would use, if any. One of A's own type rounds the least.
std::optional<UnitType> usable_unit(const Product& product, const Target& target);

}  // namespace anygemm::host
