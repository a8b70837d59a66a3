#pragma once

#include <cstdint>

#include "host/plan/plan.h"

namespace anygemm::test {

// What a pipeline asks of a device, read from its SPIR-V and not from the planner's own arithmetic.
struct ShaderNeeds {
  uint64_t shared_bytes = 0;
  bool beyond_baseline = false;  // It declares a capability that the baseline device lacks.
  bool rounding_mode = false;    // That of rounding to nearest, which does not count above.
};

ShaderNeeds needs_of(const host::PipelineKey& pipeline);

}  // namespace anygemm::test
