#pragma once

#include <cstdint>

#include "host/ops/gemm/tiling.h"

// The cost model: estimates of time, from the constants of costs.h. They choose among kernels and size the
// slices, and never affect whether a result is right.
namespace anygemm::host {

// Tiling::step holds the result.
StepTime step_time(const Tiling& tiling);

// The main kernel's workgroups that the whole device runs at once.
uint64_t resident_workgroups(const Tiling& tiling);
// Above 1 if a kernel has less than the occupancy that is known to be good on this device, or
// takes the slower of its matrix units. Such a kernel is left
// to the tuner, unless its estimate is better by this factor.
double caution_of(const Tiling& tiling);

// One dispatch of each pass, with the barrier before it. `workgroups` caps those in flight.
double main_seconds(const Tiling& tiling, uint64_t tiles, uint64_t steps, uint64_t workgroups);
double reduce_seconds(const Tiling& tiling, uint64_t tiles);
double pack_seconds(const PackPass& pass, uint64_t items, const SharedCosts& costs = {});
double table_seconds(const Tiling& tiling, uint64_t entries);
double route_seconds(const Tiling& tiling);

// Every pass of the GEMM, with a workspace of at least the least size.
double total_seconds(const Tiling& tiling, uint64_t workspace_bytes);

// How many times its estimate a GEMM may take on hostile inputs: a portable one if every chunk fails the
// guard, and a split-f16 one if every tile falls back, and one that tracks amax if every tile starts over. 1
// for any other.
double headroom_of(const Tiling& tiling);

}  // namespace anygemm::host
