#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// Split-f16, which multiplies f32 inputs on f16 matrix units, with each value as the sum of two f16:
// shaders/gemm/split_f16.glsl.
namespace anygemm::host {

// Below this K, summing in f32 is as accurate as split-f16.
inline constexpr uint64_t kLeastSplitF16K = 512;
// The length along K of one step of the pass that splits the inputs.
inline constexpr uint32_t kSplitF16PassK = 128;

// A bound on one invocation's loop iterations in one item of that pass.
uint64_t split_f16_pass_iterations(uint64_t k);

// Why a kernel with Kernel::split_f16 cannot take this GEMM; empty if it can.
std::string split_f16_fault(const Kernel& kernel, const Gemm& gemm, const Target& target);

// The scalar kernel that takes the tiles whose values two f16 cannot hold. It has the same rows and columns,
// and a length along K that divides the kernel's.
std::optional<Kernel> fallback_for(const Kernel& kernel, const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
