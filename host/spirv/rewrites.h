#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Small changes to a module, each for a driver that could not take it as it was compiled.
namespace anygemm::spirv {

// Turns every request to unroll a loop into a request not to.
void keep_loops_rolled(std::span<uint32_t> module);

// An execution mode of SPV_KHR_float_controls, and the capability that allows it.
struct FloatControl {
  uint32_t capability;
  uint32_t mode;
};
inline constexpr FloatControl kDenormPreserve{.capability = 4464, .mode = 4459};
inline constexpr FloatControl kRoundToNearestEven{.capability = 4467, .mode = 4462};

std::vector<uint32_t> without_float_control(std::span<const uint32_t> module, FloatControl control);

}  // namespace anygemm::spirv
