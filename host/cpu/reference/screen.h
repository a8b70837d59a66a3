// Screens a large result with random checksums, which costs far less than computing the reference.
#pragma once

#include <cstdint>
#include <vector>

#include "host/cpu/reference/check.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// Freivalds' check, tile by tile: for a random w, each row of D * w is compared with the same row of
// alpha * A * (B * w) + (beta * C + bias) * w. Returns the tiles, as TileGrid numbers them, where the two
// differ by more than rounding usually explains or are not finite. The threshold is statistical, so these
// tiles are only suspects. Narrow batches that share an A share a checksum, so that A is read once for all of
// them. The problem must have no activation.
std::vector<uint64_t> suspect_tiles(const Problem& problem, const Operands& operands,
                                    const CheckOptions& options);

}  // namespace anygemm::host
