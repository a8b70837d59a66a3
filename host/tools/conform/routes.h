#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/ops/gemm/kernel.h"
#include "host/tools/conform/check.h"

// How checks are spread over the families of kernels.
namespace anygemm::host::conform {

// Bits: the ways through the shaders, each taken by one kernel that is quick to compile.
using Routes = uint32_t;
inline constexpr Routes kScalar = 1;
inline constexpr Routes kVector = 2;
inline constexpr Routes kDot = 4;
inline constexpr Routes kMatrix = 8;
inline constexpr Routes kFragments = 16;  // Matrix units, on operands that a first pass has packed.
inline constexpr Routes kFloatRoutes = kScalar | kVector | kMatrix | kFragments;
inline constexpr Routes kIntegerRoutes = kScalar | kVector | kDot | kMatrix;

// The routes that each level adds to those of the one before.
struct Spread {
  Routes quick = 0;
  Routes standard = 0;
  Routes full = kFloatRoutes;
};

// Appends the check NAME/ROUTE for each route. It forces the route's kernel on all steps. A step's
// planning.forced_kernel may be given as "/splitN", and otherwise k is not split.
void add_on_routes(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& name,
                   Spread spread, const Steps& steps, const Runner& run = check_products);

// Appends a check whose steps keep their own planning. It is skipped for f64 on a device without it.
Check& add_planned(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& id, Level level,
                   const Steps& steps, const Runner& run = check_products);

// Why the kernel cannot compute the problem on this device; empty if it can.
std::string why_ineligible(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts);

// The catalogue's kernels for such a problem, and those that the device's tuning table adds.
std::vector<Kernel> choosable_kernels(const Problem& problem, const DeviceFacts& facts);

// Forces the kernel with k in one part or, if its order of summing cannot do without, in as many as it takes.
PlanOptions forcing_least_split(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts);

// "scalar", or "matrix-f16".
std::string unit_name(const Kernel& kernel);
// Grows with the time that a kernel takes to compile.
uint64_t cost_of(const Kernel& kernel);

}  // namespace anygemm::host::conform
