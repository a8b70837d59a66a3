#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace anygemm::shaders {

// ROUNDS_TO_NEAREST of common/constants.glsl.
inline constexpr size_t kRoundingConstant = 47;
// Whether a module may ask the device to keep f16 subnormals.
inline constexpr size_t kSubnormalsConstant = 54;

// One of our modules without the branches and functions that these specialization constants rule out. The
// constants themselves stay open, and must be given the same values. Capabilities that only the dropped
// code needs go too.
//
// Drivers inline and unroll before they fold constants. On NVIDIA's, the dead code uses up the budget for
// that, and the accumulators end in memory. SPIRV-Tools could do this too, but would take the library past
// its size.
std::vector<uint32_t> prune(std::span<const uint32_t> module, std::span<const uint32_t> constants);

// Turns every request to unroll a loop into a request not to.
void keep_loops_rolled(std::span<uint32_t> module);

}  // namespace anygemm::shaders
