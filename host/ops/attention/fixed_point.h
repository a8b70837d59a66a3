#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/ops/attention/layout.h"

// The kernels of the levels batch and portable, shaders/attention/fixed_point/. Their sums are exact, so no
// kernel, tile, chunk or round changes a bit.
namespace anygemm::host {

// Why the shaders cannot run this tile on this device, whatever room it takes; or nothing.
std::string fault_of_fixed_point_tile(const AttentionKernel& kernel, const Attention& attention,
                                      const Target& target);
AttentionFootprint fixed_point_footprint(const AttentionKernel& kernel, const Attention& attention,
                                         const Target& target);
// They need not fit the device.
std::vector<AttentionKernel> fixed_point_candidates(const Attention& attention, const Target& target);

// Of one step of one key head, as the matrix kernel reads it. Zero for the scalar kernel.
uint64_t packed_step_bytes(const AttentionKernel& kernel, const Attention& attention);

// As nearly `split` chunks of so many steps as 32-bit sums, the workspace and the driver allow.
uint64_t fixed_point_split(const AttentionKernel& kernel, const Attention& attention, const Target& target,
                           uint64_t steps, uint64_t split);

// With about `room` bytes. The rows' totals lie below the slots, and the packed cache at `carried_offset`.
Rounds fixed_point_rounds(uint64_t room, const Attention& attention, const AttentionKernel& kernel,
                          const Chunks& chunks);

}  // namespace anygemm::host
