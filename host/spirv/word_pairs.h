#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace anygemm::spirv {

// A module with 64-bit arithmetic in place of every instruction that joins two unsigned words into a 64-bit
// value or splits one, or adds with a carry, from which the driver makes joins. It then needs shaderInt64. A
// module that has 64-bit integers of its own is returned as it is.
//
// For those instructions, lavapipe 26 overruns its stack if it has more than 8 lanes.
std::vector<uint32_t> with_word_pairs_added(std::span<const uint32_t> module);

}  // namespace anygemm::spirv
