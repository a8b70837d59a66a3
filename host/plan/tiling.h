#pragma once

#include <cstdint>

#include "host/plan/footprint.h"
#include "host/plan/kernel.h"
#include "host/plan/product.h"
#include "host/plan/target.h"

namespace anygemm::host {

// An operand in fragment order: shaders/load/packed_order.glsl.
struct PackedOperand {
  uint64_t pitch = 0;
  uint64_t batch_stride = 0;
  uint64_t bytes = 0;  // Zero if the kernel does not pack this operand.
};

// A product cut up by one legal kernel and split, and the workspace which that takes. The workspace
// holds the table, then the partial and the suspended sums of one range of tiles, then packed operands.
struct Tiling {
  Tiling(const Product& whole, const KernelChoice& choice, const Target& device);

  const Product& product;
  const Target& target;
  Kernel kernel;
  Extent tile;
  Footprint footprint;

  uint64_t tiles = 0;  // Over all batches.
  uint64_t steps = 0;
  uint32_t parts = 1;  // No more than the choice asked for, and none of them empty.
  uint64_t part_steps = 0;
  uint64_t loop_steps = 0;  // The most steps of one item that the driver's loop limit allows a dispatch.

  PackedOperand packed_a;
  PackedOperand packed_b;
  uint64_t table_bytes = 0;

  [[nodiscard]] uint64_t tile_quads() const;
  [[nodiscard]] uint64_t fixed_bytes() const;
  [[nodiscard]] uint64_t bytes_per_tile(bool resumable) const;
  [[nodiscard]] uint64_t least_workspace_bytes() const;
  // The most tiles whose sums fit a workspace of at least the least size.
  [[nodiscard]] uint64_t tiles_within(uint64_t workspace_bytes, bool resumable) const;
};

}  // namespace anygemm::host
