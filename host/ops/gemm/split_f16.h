#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// Products of f32 inputs as pairs of f16: shaders/gemm/split_f16.glsl.
namespace anygemm::host {

// Below this k, an f32 chain is as accurate as the pairs.
inline constexpr uint64_t kLeastSplitF16K = 512;
// The depth of one step of the pass that writes them.
inline constexpr uint32_t kPairsPassDepth = 128;

// A bound on one invocation's loop iterations in one item of that pass.
uint64_t pairs_pass_iterations(uint64_t depth);

// Why a kernel with Kernel::in_pairs cannot take this product; empty if it can.
std::string pairs_fault(const Kernel& kernel, const Gemm& gemm, const Target& target);

// The scalar kernel that takes the tiles which the pairs cannot hold. It has the same rows and columns, and
// a depth that divides the kernel's.
std::optional<Kernel> fallback_for(const Kernel& kernel, const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
