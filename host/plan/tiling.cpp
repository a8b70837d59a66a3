#include "host/plan/tiling.h"

#include <algorithm>

#include "host/plan/arithmetic.h"
#include "host/plan/cost_model.h"
#include "host/plan/pairs.h"
#include "host/plan/row_scales.h"
#include "host/plan/short_table.h"
#include "host/plan/units.h"

namespace anygemm::host {
namespace {

// A cache line on most GPUs: a fragment that straddles one more line costs a quarter more loads.
constexpr uint64_t kSectionAlignment = 128;
// The route kernel is one workgroup, and cannot be sliced. This many of its loop iterations take a few
// milliseconds on a slow GPU.
constexpr uint64_t kMaxRouteIterations = 16384;

uint64_t bytes_of(const std::optional<PackJob>& job) {
  return job ? round_up(job->form.bytes(job->plain.matrix_count()), kSectionAlignment) : 0;
}

std::optional<PackJob> job_for(const Tiling& tiling, Side side) {
  const Kernel& kernel = tiling.kernel;
  const Product& product = tiling.product;
  const Storage& input = side == Side::a ? product.a : product.b;
  Packing packing = Packing::none;
  if (side == Side::a ? kernel.a_packed : kernel.b_packed) packing = packing_for(kernel.unit_type);
  if (kernel.in_pairs) packing = Packing::f16_pairs;
  if (side == Side::b && reads_records(kernel, product)) packing = records_for(product);
  if (packing == Packing::none || packing == input.packing || product.k == 0) return std::nullopt;
  return PackJob{input, packed_form(input, side, packing, kernel.unit, product.weight_groups, tiling.target)};
}

Schedule schedule_for(const Tiling& tiling) {
  const Product& product = tiling.product;
  if (!product.groups.empty()) return Schedule::grouped;
  if (sorts_columns(tiling.kernel, product, tiling.target)) return Schedule::sorted;
  if (product.routing.experts != 0) return Schedule::routed;
  const uint64_t widest =
      std::max({tiling.a_job ? tiling.a_job->form.pitch : product.a.pitch,
                tiling.b_job ? tiling.b_job->form.pitch : product.b.pitch, product.c.pitch, product.d.pitch});
  const bool fits_push_constants =
      product.batches() == 1 && widest <= UINT32_MAX && !tiling.has_side_arrays();
  return fits_push_constants ? Schedule::single : Schedule::batched;
}

bool can_shorten_table(const Tiling& tiling) {
  const Product& product = tiling.product;
  return (tiling.schedule == Schedule::batched || tiling.schedule == Schedule::routed) &&
         !tiling.has_side_arrays() &&
         fits_short_table(product, tiling.a_job ? tiling.a_job->packed() : product.a,
                          tiling.b_job ? tiling.b_job->packed() : product.b);
}

void cut_depth(Tiling& tiling, uint32_t split) {
  const Order& order = tiling.order;
  const Determinism level = tiling.product.determinism;
  if (level == Determinism::run || tiling.product.is_int8()) {
    tiling.part_steps = divide_up(tiling.steps, split);
    tiling.parts = static_cast<uint32_t>(divide_up(tiling.steps, tiling.part_steps));
    return;
  }
  tiling.part_steps = tiling.steps;
  if (tiling.kernel.workers.k != 1 || order.strands + order.chunk_length == 0) return;
  const bool is_stranded = order.strands != 0;
  const uint64_t chain_steps =
      is_stranded ? divide_up(tiling.steps, order.strands) : tiling.footprint.least_steps;
  tiling.chains = is_stranded ? order.strands : divide_up(tiling.steps, chain_steps);
  // Only the matrix kernel can take strands in turn.
  const bool splits = split > 1 || (is_stranded && tiling.kernel.family != Family::matrix);
  if (splits && tiling.chains <= kMaxSplit) tiling.parts = static_cast<uint32_t>(tiling.chains);
  if (tiling.parts > 1) {
    tiling.part_steps = chain_steps;
  } else if (is_stranded) {
    tiling.part_steps = chain_steps * order.strands;
  }
}

// All waves but the last. Less than a wave has a tail of one tile, so that a self-test can be small.
uint64_t head_tiles_of(const Tiling& tiling) {
  const uint64_t wave = std::min(resident_workgroups(tiling), tiling.tiles - 1);
  return (tiling.tiles - 1) / wave * wave;
}

}  // namespace

uint32_t route_threads(const Target& target) {
  return std::min(target.facts.max_invocations, kMaxRouteThreads);
}

bool sorts_columns(const Kernel& kernel, const Product& product, const Target& target) {
  if (product.routing.experts == 0 || product.n != 1 || kernel.tile().n == 1 || kernel.b_packed) return false;
  // A gathered column must be one line of its matrix.
  const bool columns_are_lines =
      product.b.rows_are_lines && !product.d.rows_are_lines && !(product.has_c && product.c.rows_are_lines);
  if (!columns_are_lines || (product.is_int8() && product.second_array) || product.batches() > kMaxDimension)
    return false;
  const uint64_t threads = route_threads(target);
  const uint64_t rounds = product.routing.experts / threads + 1;
  const uint64_t iterations =
      rounds * (3 * divide_up(product.batches(), threads) + 16) + product.batches() / kernel.tile().n;
  return iterations <= std::min<uint64_t>(kMaxRouteIterations, target.quirks.max_loop_iterations);
}

Tiling::Tiling(const Product& whole, const KernelChoice& choice, const Target& device)
    : product(whole),
      target(device),
      kernel(choice.kernel),
      tile(kernel.tile()),
      footprint(footprint_of(kernel, product, target)),
      order(order_of(kernel, product)),
      a_job(job_for(*this, Side::a)),
      b_job(job_for(*this, Side::b)),
      fallback(kernel.in_pairs ? fallback_for(kernel, product, target) : std::nullopt),
      schedule(schedule_for(*this)),
      has_short_table(can_shorten_table(*this)),
      steps(divide_up(product.k, tile.k)) {
  if (steps != 0) cut_depth(*this, std::max(choice.split, 1U));
  if (folds()) {
    footprint.item_iterations += (order.strands - 1) * (footprint.step_iterations + footprint.accumulators);
    footprint.accumulators *= 2;
  }
  if (fallback) {
    // Either kernel must get through the same steps within the loop limit.
    const Footprint other = footprint_of(*fallback, product, target);
    footprint.item_iterations = std::max(footprint.item_iterations, other.item_iterations) + tile.m + tile.n;
    footprint.step_iterations =
        std::max(footprint.step_iterations, other.step_iterations * (tile.k / fallback->tile().k));
  }
  const uint64_t spare = target.quirks.max_loop_iterations -
                         std::min<uint64_t>(footprint.item_iterations, target.quirks.max_loop_iterations);
  loop_steps = spare / (footprint.step_iterations * footprint.least_steps) * footprint.least_steps;
  if (b_job) b_job->offset = bytes_of(a_job);
  if (schedule == Schedule::sorted) {
    routes = std::min(product.batches(), product.batches() / tile.n + product.routing.experts + 1);
    tiles = routes * divide_up(product.m, tile.m);
    return;
  }
  tiles = product.tiles(tile.m, tile.n);
  if (choice.splits_tail && parts > 1 && can_split_tail()) head_tiles = head_tiles_of(*this);
}

bool Tiling::can_split_tail() const {
  return tiles > 1 && schedule != Schedule::sorted &&
         (product.determinism == Determinism::run || product.is_int8());
}

Tiling Tiling::of_fallback() const {
  Tiling other(product, {fallback.value_or(kernel), 1}, target);
  other.schedule = schedule;
  other.has_short_table = has_short_table;
  other.parts = parts;
  other.part_steps = part_steps * (tile.k / other.tile.k);
  return other;
}

uint64_t Tiling::tile_quads() const {
  return product.d.rows_are_lines ? tile.m * divide_up(tile.n, 4) : tile.n * divide_up(tile.m, 4);
}

uint64_t Tiling::table_records() const {
  if (schedule == Schedule::single || has_short_table) return 0;
  if (schedule == Schedule::grouped) return product.groups.size();
  return schedule != Schedule::batched || has_side_arrays() ? 2 : 1;
}

uint64_t Tiling::routes_offset() const { return table_records() * kTableWords * sizeof(uint32_t); }

uint64_t Tiling::columns_offset() const { return routes_offset() + routes * kRouteBytes; }

uint64_t Tiling::sums_offset() const {
  return round_up(columns_offset() + (routes != 0 ? product.batches() * sizeof(uint32_t) : 0),
                  kSectionAlignment);
}

uint64_t Tiling::packed_bytes() const { return saturating_sum(bytes_of(a_job), bytes_of(b_job)); }

uint64_t Tiling::bytes_per_tile(bool resumable) const {
  const uint64_t partial = parts > 1 ? 4 * tile_quads() : 0;
  const uint64_t suspended =
      resumable ? uint64_t{tile.m} * std::max(tile.n, kernel.unit.n) * kernel.workers.k * (folds() ? 2 : 1)
                : 0;
  const uint64_t tops = sweeps_twice(resumable) ? row_words(kernel, product) : 0;
  return round_up((partial + suspended + tops) * parts * product.sum_bytes(), kSectionAlignment);
}

uint64_t Tiling::least_workspace_bytes() const {
  const auto tile_bytes = [](const Tiling& cut) {
    return cut.bytes_per_tile(cut.part_steps > cut.loop_steps);
  };
  return saturating_sum(
      packed_bytes(),
      sums_offset() + std::max(tile_bytes(*this), head_tiles != 0 ? tile_bytes(of_head()) : 0));
}

uint64_t Tiling::tiles_within(uint64_t workspace_bytes, bool resumable) const {
  const uint64_t each = bytes_per_tile(resumable);
  return each == 0 ? tiles : std::min(tiles, (workspace_bytes - sums_offset() - packed_bytes()) / each);
}

}  // namespace anygemm::host
