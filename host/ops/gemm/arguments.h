#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/ops/gemm/tiling.h"
#include "host/plan/plan.h"

// The push constants of each pass of a GEMM, in a Dispatch that still lacks its pipeline and its
// workgroups.
namespace anygemm::host {

struct Range {
  uint64_t first = 0;
  uint64_t count = 0;
};

// A and B as the main kernel finds them: in the workspace, if a first pass packed them. Split-f16 inputs are
// side arrays instead, as the fallback needs the inputs themselves.
struct KernelInputs {
  Storage a;
  Storage b;
  std::optional<Storage> first_array;
  std::optional<Storage> second_array;
};

// For the main and the reduce kernels.
Dispatch gemm_arguments(const Tiling& tiling, const KernelInputs& inputs, Range tiles, Range steps);
Dispatch route_arguments(const Tiling& tiling);
// One for each entry of shaders/gemm/argument_table.glsl.
std::vector<Dispatch> table_arguments(const Tiling& tiling, const KernelInputs& inputs);

}  // namespace anygemm::host
