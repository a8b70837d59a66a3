#pragma once

#include <cstdint>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// What one workgroup of a kernel takes from the device. Sizes repeat the shaders' own arithmetic.
struct Footprint {
  uint64_t threads = 0;
  uint64_t shared_bytes = 0;
  uint32_t drain_units = 1;
  // 32-bit registers of one invocation: its sums, and the loads that it keeps in flight.
  uint64_t accumulators = 0;
  uint64_t load_registers = 0;
  uint64_t fragment_registers = 0;  // Those of the loads that are whole fragments of a packed dense input.
  uint64_t watch_registers = 0;     // Of row_scales.h. Only a kernel that has some may start an item over.
  // Loop iterations of one invocation if the driver unrolls nothing: in a step, and in the rest of an item.
  uint64_t step_iterations = 0;
  uint64_t item_iterations = 0;
  uint64_t least_steps = 1;  // A dispatch can stop only after a multiple of these.
};

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
