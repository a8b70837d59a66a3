#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/ops/fusion/fusion.h"

// Plans a fusion: for a few tokens inside the GEMV kernels, and otherwise as GEMMs between two passes.
//
// The plan's kernel is a list with plus signs between. It names each GEMV dispatch; or each problem's kernel,
// with a pass before or after them if there is one: "rows", or "pack" if the pass packs what it writes.
namespace anygemm::host {

inline constexpr std::string_view kRowPassName = "rows";
inline constexpr std::string_view kPackingPassName = "pack";

// These are pure functions, validate the fusion first, and throw Error.
Plan make_fusion_plan(const Fusion& fusion, const DeviceFacts& facts, const PlanOptions& options = {});
uint64_t least_workspace_bytes(const Fusion& fusion, const DeviceFacts& facts,
                               const PlanOptions& options = {});

// The parts of a plan's kernel that are not passes. Any other plan has one.
std::vector<std::string> kernels_in(std::string_view name);
// The result of a fusion that has a `next`, as that GEMM is to describe its B.
MatrixDesc result_as_b(const Fusion& fusion, const Plan& plan, const DeviceFacts& facts);

}  // namespace anygemm::host
