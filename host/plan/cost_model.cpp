#include "host/plan/cost_model.h"

#include <algorithm>

#include "host/plan/arithmetic.h"
#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr double kLaunchSeconds = 2e-6;
constexpr double kLoadSeconds = 0.6e-6;

double real(uint64_t count) { return static_cast<double>(count); }

double memory_seconds(const Target& target, double bytes) {
  return bytes / (target.quirks.memory_bytes_per_second_per_unit * target.compute_units());
}

uint64_t occupancy(const Tiling& tiling) {
  const Footprint& footprint = tiling.footprint;
  const uint64_t registers = footprint.accumulators + footprint.load_registers + 48;
  return std::clamp<uint64_t>(65536 / (footprint.threads * registers), 1, 16);
}

}  // namespace

double table_seconds(uint64_t records) { return kLaunchSeconds * real(records) / 4; }

double route_seconds(const Tiling&) { return kLaunchSeconds; }

uint64_t resident_workgroups(const Tiling& tiling) {
  return occupancy(tiling) * tiling.target.compute_units();
}

double main_seconds(const Tiling& tiling, uint64_t tiles, uint64_t steps, uint64_t workgroups) {
  const Target& target = tiling.target;
  const Extent tile = tiling.tile;
  const uint64_t items = tiles * tiling.parts;
  const uint64_t in_flight = std::min({items, workgroups, resident_workgroups(tiling)});
  const double sharing = real(divide_up(in_flight, target.compute_units()));
  const bool is_matrix = tiling.kernel.family == Family::matrix;
  const double rate = is_matrix ? target.quirks.matrix_flops_per_unit : target.quirks.scalar_flops_per_unit;
  const double arithmetic = 2.0 * tile.m * tile.n * tile.k / rate;
  const double bytes = real(bytes_of(tiling.product.a.type, uint64_t{tile.m} * tile.k * 256) / 256 +
                            bytes_of(tiling.product.b.type, uint64_t{tile.n} * tile.k));
  const double traffic = bytes / (2 * target.quirks.memory_bytes_per_second_per_unit);
  const double step = std::max(sharing * (arithmetic + traffic / 2), kLoadSeconds);
  return kLaunchSeconds + real(divide_up(items, in_flight)) * (real(steps) * step + 2 * kLoadSeconds);
}

double reduce_seconds(const Tiling& tiling, uint64_t tiles) {
  const double bytes =
      real(tiles * tiling.tile_quads()) * 4 * tiling.product.sum_bytes() * (tiling.parts + 1);
  return kLaunchSeconds + kLoadSeconds + memory_seconds(tiling.target, bytes);
}

double pack_seconds(const PackPass& pass, uint64_t items) {
  return kLaunchSeconds + pass.item_seconds * real(items);
}

double total_seconds(const Tiling& tiling, uint64_t workspace_bytes) {
  const Product& product = tiling.product;
  const uint64_t range = tiling.tiles_within(workspace_bytes, tiling.part_steps > tiling.loop_steps);
  const auto range_seconds = [&](uint64_t tiles) {
    if (tiles == 0) return 0.0;
    if (tiling.steps == 0) return reduce_seconds(tiling, tiles);
    return main_seconds(tiling, tiles, tiling.part_steps, kSaturated) +
           (tiling.parts > 1 ? reduce_seconds(tiling, tiles) : 0);
  };
  double seconds = real(tiling.tiles / range) * range_seconds(range) + range_seconds(tiling.tiles % range);
  seconds += table_seconds(tiling.table_records());
  for (const PackPass& pass :
       pack_passes(tiling.a_job, tiling.b_job, Direction::pack, product.weight_groups, tiling.target))
    seconds += pack_seconds(pass, pass.items);
  return seconds;
}

}  // namespace anygemm::host
