#include "host/plan/tiling.h"

#include <algorithm>

#include "host/plan/arithmetic.h"
#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

// A cache line on most GPUs: a fragment that straddles one more line costs a quarter more loads.
constexpr uint64_t kSectionAlignment = 128;

PackedOperand packed_operand(const Tiling& tiling, const Storage& input, uint64_t unit_rows,
                             uint64_t repeat) {
  const uint64_t fragment_bytes = unit_rows * tiling.kernel.unit.k * 2;
  const uint64_t pitch = divide_up(input.rows, unit_rows) * fragment_bytes;
  const uint64_t stride = saturating_product(pitch, tiling.steps * tiling.tile.k / tiling.kernel.unit.k);
  const uint64_t slack = (repeat - 1) * fragment_bytes;
  const uint64_t bytes = saturating_product(stride, tiling.product.distinct_batches(input));
  return {pitch, stride, round_up(saturating_sum(bytes, slack), kSectionAlignment)};
}

bool needs_table(const Tiling& tiling) {
  const Product& product = tiling.product;
  const uint64_t widest = std::max({product.a.pitch, product.b.pitch, product.c.pitch, product.d.pitch,
                                    tiling.packed_a.pitch, tiling.packed_b.pitch});
  return product.batches() > 1 || widest > UINT32_MAX;
}

}  // namespace

Tiling::Tiling(const Product& whole, const KernelChoice& choice, const Target& device)
    : product(whole),
      target(device),
      kernel(choice.kernel),
      tile(kernel.tile()),
      footprint(footprint_of(kernel, product, target)),
      tiles(
          saturating_product(divide_up(product.m, tile.m) * divide_up(product.n, tile.n), product.batches())),
      steps(divide_up(product.k, tile.k)),
      part_steps(divide_up(steps, std::max(choice.split, 1U))),
      loop_steps((target.quirks.max_loop_iterations - footprint.item_iterations) /
                 footprint.step_iterations) {
  if (steps != 0) parts = static_cast<uint32_t>(divide_up(steps, part_steps));
  if (steps != 0 && kernel.a_packed)
    packed_a = packed_operand(*this, product.a, kernel.unit.m, kernel.repeat.m);
  if (steps != 0 && kernel.b_packed)
    packed_b = packed_operand(*this, product.b, kernel.unit.n, kernel.repeat.n);
  if (needs_table(*this)) table_bytes = round_up(kTableWords * sizeof(uint32_t), kSectionAlignment);
}

uint64_t Tiling::tile_quads() const {
  return product.d.rows_are_lines ? tile.m * divide_up(tile.n, 4) : tile.n * divide_up(tile.m, 4);
}

uint64_t Tiling::fixed_bytes() const {
  return saturating_sum(table_bytes, saturating_sum(packed_a.bytes, packed_b.bytes));
}

uint64_t Tiling::bytes_per_tile(bool resumable) const {
  const uint64_t partial = parts > 1 ? 4 * tile_quads() : 0;
  const uint64_t suspended = resumable ? uint64_t{tile.m} * tile.n * kernel.workers.k : 0;
  return round_up((partial + suspended) * parts * product.sum_bytes(), kSectionAlignment);
}

uint64_t Tiling::least_workspace_bytes() const {
  return saturating_sum(fixed_bytes(), bytes_per_tile(part_steps > loop_steps));
}

uint64_t Tiling::tiles_within(uint64_t workspace_bytes, bool resumable) const {
  const uint64_t each = bytes_per_tile(resumable);
  return each == 0 ? tiles : std::min(tiles, (workspace_bytes - fixed_bytes()) / each);
}

}  // namespace anygemm::host
