#pragma once

#include <cstdint>
#include <string>

#include "host/managed/device.h"
#include "host/managed/streaming/pieces.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

namespace anygemm::host {

struct HostGemmReport {
  std::string kernel;         // Of the first piece. Empty for an empty problem.
  double device_seconds = 0;  // Of the kernels alone, without transfers or compilation.
  uint64_t pieces = 0;
};

// A product on host memory, complete on return. It writes D's elements and no other byte; D may be C.
// Nothing is written if an argument is bad or an operand packed. Matrices that exceed one allocation or the
// device's memory are multiplied in pieces; where that cuts k, each piece adds one rounding in the type of
// the sums. A device that fails between pieces leaves the earlier ones written. Safe from many threads.
HostGemmReport multiply_on_host_memory(Device& device, const Problem& problem, const Operands& operands,
                                       const PlanOptions& options = {});

// The same in less time: a large product goes through in panels, and the host copies the next one in and the
// last one out while the device multiplies. The kernels are not waited for, so device_seconds stays zero.
HostGemmReport stream_host_gemm(Device& device, const Problem& problem, const Operands& operands,
                                const PlanOptions& options = {}, const Panels& panels = {});

}  // namespace anygemm::host
