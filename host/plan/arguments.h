#pragma once

#include <cstdint>

#include "host/plan/plan.h"
#include "host/plan/tiling.h"

// The push constants of each pass, in a Dispatch that still lacks its pipeline and its workgroups.
namespace anygemm::host {

struct Range {
  uint64_t first = 0;
  uint64_t count = 0;
};

// Where the packed operands start in the workspace.
struct PackedOffsets {
  uint64_t a = 0;
  uint64_t b = 0;
};

// For the main and the reduce kernels.
Dispatch product_arguments(const Tiling& tiling, PackedOffsets offsets, Range tiles, Range steps);
Dispatch pack_arguments(const Tiling& tiling, const Storage& input, uint64_t offset, Range items);
Dispatch table_arguments(const Tiling& tiling);

}  // namespace anygemm::host
