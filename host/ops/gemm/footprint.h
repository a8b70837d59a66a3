#pragma once

#include <cstdint>

namespace anygemm::host {

// What one workgroup of a kernel takes from the device. Each family repeats its shader's own arithmetic here.
struct Footprint {
  uint64_t threads = 0;
  uint64_t shared_bytes = 0;
  uint32_t epilogue_fragments = 1;  // So many of a subgroup's pass through shared memory together.
  // The 32-bit registers of one invocation that hold its accumulators, and the loads that it has in flight.
  uint64_t accumulators = 0;
  uint64_t load_registers = 0;
  uint64_t fragment_registers = 0;  // Those of the loads that are whole fragments of a packed dense input.
  uint64_t loads_in_turn = 1;       // A step waits so many times for memory.
  // See amax.h. Only a kernel that tracks amax in registers may start a tile over.
  uint64_t amax_registers = 0;
  uint64_t amax_words = 0;
  // Loop iterations of one invocation if the driver unrolls nothing: in a step, and in the rest of an item.
  uint64_t step_iterations = 0;
  uint64_t item_iterations = 0;
  uint64_t least_steps = 1;  // A dispatch can stop only after a multiple of this many steps.
};

}  // namespace anygemm::host
