#pragma once

#include <cstdint>
#include <optional>

#include "host/device/target.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/pack/pack_pass.h"

namespace anygemm::host {

// The estimate for one step of one workgroup's K loop.
struct StepTime {
  double busy = 0;  // Seconds of a compute unit.
  double wait = 0;  // Seconds until its loads arrive.
};

// A GEMM cut into tiles by one legal kernel and split-K, and the workspace which that takes. The workspace
// holds the argument table and the expert routes; then the partial sums, suspended accumulators and rows'
// amax of one range of tiles; then the packed inputs.
struct Tiling {
  // `other_split`, a tiling by the same kernel, saves estimating its step again.
  Tiling(const Gemm& whole, const KernelChoice& choice, const Target& device,
         const Tiling* other_split = nullptr);

  const Gemm& gemm;
  const Target& target;
  Kernel kernel;
  const KernelFamily& family;
  Extent tile;
  Footprint footprint;
  Order order;
  StepTime step;

  // Inputs that a first pass packs, with offsets from the end of the partial sums.
  std::optional<PackJob> a_job;
  std::optional<PackJob> b_job;
  // With split-f16: the kernel for the tiles whose values two f16 cannot hold.
  std::optional<Kernel> fallback;
  Schedule schedule = Schedule::single;
  bool has_short_table = false;  // It lies in the push constants, and takes no dispatch.
  uint64_t routes = 0;           // If columns are sorted by expert: the most tiles that any ids can need.

  uint64_t tiles = 0;       // Over all batches and groups.
  uint64_t head_tiles = 0;  // So many come first, and are not split. Zero unless only the tail is.
  uint64_t steps = 0;
  // No more than the choice asked for, and none of them empty; but where the order is fixed, any split above
  // 1 means one split for each partial sum.
  uint32_t splits = 1;
  uint64_t partials = 0;  // The partial sums of a fixed order, over all splits. Zero if K is one sum.
  uint64_t split_steps = 0;
  uint64_t loop_steps = 0;  // The most steps of one item that the driver's loop limit allows a dispatch.

  // Whether one item takes all interleaved partial sums, and keeps their total in a second set of
  // accumulators.
  [[nodiscard]] bool folds() const { return order.interleave != 0 && partials != 0 && splits == 1; }
  // Whether the dispatches run twice, because no single item sees all the values that decide a row's scale.
  [[nodiscard]] bool takes_two_attempts(bool resumable) const {
    return footprint.amax_registers != 0 &&
           (resumable || (order.interleave != 0 && partials != 0 && splits > 1));
  }
  [[nodiscard]] bool has_side_arrays() const { return gemm.first_array || gemm.second_array || fallback; }
  // Whether a split can leave the head whole. A fixed order cuts all tiles alike.
  [[nodiscard]] bool can_split_tail() const;
  [[nodiscard]] Tiling of_head() const { return {gemm, {kernel, 1}, target, this}; }
  // The same tiles and splits, in the steps of the fallback kernel.
  [[nodiscard]] Tiling of_fallback() const;
  [[nodiscard]] uint64_t tile_quads() const;
  // Dispatches of the table kernel.
  [[nodiscard]] uint64_t table_entries() const;

  // The most 32-bit values that one invocation has alive at once, and the demand beyond which it spills: a
  // whole workgroup must fit on one compute unit. The room is saturated where the device's limit is not
  // known.
  [[nodiscard]] uint64_t register_demand() const;
  [[nodiscard]] uint64_t register_room() const;

  [[nodiscard]] uint64_t routes_offset() const;
  [[nodiscard]] uint64_t columns_offset() const;
  [[nodiscard]] uint64_t partial_sums_offset() const;
  [[nodiscard]] uint64_t packed_bytes() const;
  [[nodiscard]] uint64_t bytes_per_tile(bool resumable) const;
  [[nodiscard]] uint64_t least_workspace_bytes() const;
  // The most tiles whose partial sums fit a workspace of at least the least size.
  [[nodiscard]] uint64_t tiles_within(uint64_t workspace_bytes, bool resumable) const;
};

// Whether a kernel gathers routed batches into its tiles, or takes them one by one.
bool sorts_columns(const Kernel& kernel, const Gemm& gemm, const Target& target);
uint32_t route_threads(const Target& target);

}  // namespace anygemm::host
