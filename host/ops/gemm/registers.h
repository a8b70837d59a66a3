#pragma once

#include <cstdint>

#include "host/ops/gemm/tiling.h"

namespace anygemm::host {

// The most 32-bit values that one invocation has alive at once, erring upwards. It follows the counts of
// Mesa's compilers, and .ci/compilers checks that no plan within its room spills there.
uint64_t register_demand(const Tiling& tiling);

// The demand beyond which it spills: a whole workgroup must fit on one compute unit. Saturated where the
// device's limit is not known.
uint64_t register_room(const Tiling& tiling);

}  // namespace anygemm::host
