#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/ops/gemm/kernel.h"
#include "host/tools/conform/check.h"

// How checks are spread over the families of kernels.
namespace anygemm::host::conform {

// A set of kernel paths. Each is a way through the shaders, taken by one kernel that is quick to compile.
// The first four are named for a family, and also take in any other family that has its features.
using KernelPaths = uint32_t;
inline constexpr KernelPaths kScalar = 1;
inline constexpr KernelPaths kVector = 2;
inline constexpr KernelPaths kDot = 4;
inline constexpr KernelPaths kMatrix = 8;
inline constexpr KernelPaths kFragments = 16;  // Matrix units, on operands that a first pass has packed.
inline constexpr KernelPaths kFloatPaths = kScalar | kVector | kMatrix | kFragments;
inline constexpr KernelPaths kIntegerPaths = kScalar | kVector | kDot | kMatrix;

// The paths that each level adds to those of the one before.
struct Spread {
  KernelPaths quick = 0;
  KernelPaths standard = 0;
  KernelPaths full = kFloatPaths;
};

// Appends the check NAME/PATH for each path, which forces that path's kernel on all the GEMMs. A GEMM's
// planning.forced_kernel may be given as "/splitN"; otherwise it has no split-K.
void add_on_paths(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& name, Spread spread,
                  const TestGemms& gemms, const Runner& run = check_gemms);

// Appends a check whose GEMMs keep their own planning. It is skipped for f64 on a device without it.
Check& add_planned(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& id, Level level,
                   const TestGemms& gemms, const Runner& run = check_gemms);

// Why the kernel cannot compute the problem on this device; empty if it can.
std::string why_ineligible(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts);

// The catalogue's kernels for such a problem, and those that the device's tuning table adds.
std::vector<Kernel> choosable_kernels(const Problem& problem, const DeviceFacts& facts);

// Forces the kernel without split-K or, if its order of summation needs splits, with as many as it takes.
PlanOptions forcing_least_split(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts);

// "scalar", or "matrix-f16".
std::string family_and_type(const Kernel& kernel);
// Grows with the time that a kernel takes to compile.
uint64_t cost_of(const Kernel& kernel);

}  // namespace anygemm::host::conform
