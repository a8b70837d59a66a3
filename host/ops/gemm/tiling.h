#pragma once

#include <cstdint>
#include <optional>

#include "host/device/target.h"
#include "host/ops/gemm/footprint.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/pack/pack_pass.h"

namespace anygemm::host {

// A product cut up by one legal kernel and split, and the workspace which that takes. The workspace holds the
// table and the routes, then the partial sums, suspended sums and rows' tops of one range of tiles, then
// packed inputs.
struct Tiling {
  Tiling(const Gemm& whole, const KernelChoice& choice, const Target& device);

  const Gemm& gemm;
  const Target& target;
  Kernel kernel;
  Extent tile;
  Footprint footprint;
  Order order;

  // Inputs that a first pass packs, with offsets from the end of the sums.
  std::optional<PackJob> a_job;
  std::optional<PackJob> b_job;
  // With pairs: the kernel for the tiles that they cannot hold.
  std::optional<Kernel> fallback;
  Schedule schedule = Schedule::single;
  bool has_short_table = false;  // It lies in the push constants, and takes no dispatch.
  uint64_t routes = 0;           // Where columns are sorted: the most tiles of them that any ids can need.

  uint64_t tiles = 0;       // Over all batches and groups.
  uint64_t head_tiles = 0;  // So many come first, and are not split. Zero unless only the tail is.
  uint64_t steps = 0;
  // No more than the choice asked for, and none of them empty; but where the order is fixed, any split above
  // 1 means one part for each chain.
  uint32_t parts = 1;
  uint64_t chains = 0;  // That are taken one at a time, by all parts together. Zero if k is taken in one go.
  uint64_t part_steps = 0;
  uint64_t loop_steps = 0;  // The most steps of one item that the driver's loop limit allows a dispatch.

  // Whether one item takes all strands, and keeps their total in a second set of sums.
  [[nodiscard]] bool folds() const { return order.strands != 0 && chains != 0 && parts == 1; }
  // Whether no one item of one dispatch sees all that decides a row's scale, so that the dispatches run
  // twice.
  [[nodiscard]] bool sweeps_twice(bool resumable) const {
    return footprint.watch_registers != 0 && (resumable || (order.strands != 0 && chains != 0 && parts > 1));
  }
  [[nodiscard]] bool has_side_arrays() const { return gemm.first_array || gemm.second_array || fallback; }
  // Whether a split can leave the head whole. A fixed order cuts all tiles alike.
  [[nodiscard]] bool can_split_tail() const;
  [[nodiscard]] Tiling of_head() const { return {gemm, {kernel, 1}, target}; }
  // The same tiles and parts, in the steps of the fallback kernel.
  [[nodiscard]] Tiling of_fallback() const;
  [[nodiscard]] uint64_t tile_quads() const;
  // Dispatches of the table kernel.
  [[nodiscard]] uint64_t table_records() const;

  [[nodiscard]] uint64_t routes_offset() const;
  [[nodiscard]] uint64_t columns_offset() const;
  [[nodiscard]] uint64_t sums_offset() const;
  [[nodiscard]] uint64_t packed_bytes() const;
  [[nodiscard]] uint64_t bytes_per_tile(bool resumable) const;
  [[nodiscard]] uint64_t least_workspace_bytes() const;
  // The most tiles whose sums fit a workspace of at least the least size.
  [[nodiscard]] uint64_t tiles_within(uint64_t workspace_bytes, bool resumable) const;
};

// Whether a kernel gathers routed batches into its tiles, or takes them one by one.
bool sorts_columns(const Kernel& kernel, const Gemm& gemm, const Target& target);
uint32_t route_threads(const Target& target);

}  // namespace anygemm::host
