#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace anygemm::shaders {

// One of our modules, with 64-bit arithmetic in place of every instruction that joins two words into a 64-bit
// value or splits one, or adds with a carry, from which the driver makes joins. It then needs shaderInt64.
//
// For those, lavapipe 26 overruns its stack if it has more than 8 lanes.
std::vector<uint32_t> with_word_pairs_added(std::span<const uint32_t> module);

}  // namespace anygemm::shaders
