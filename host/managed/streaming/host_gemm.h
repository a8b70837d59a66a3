// Runs a GEMM whose operands are in host memory, by streaming them through the device.
#pragma once

#include <cstdint>
#include <string>

#include "host/managed/device.h"
#include "host/managed/streaming/pieces.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

namespace anygemm::host {

struct HostGemmReport {
  std::string kernel;         // The first piece's. Empty for an empty problem.
  double device_seconds = 0;  // The kernels' time, without transfers or compilation.
  uint64_t pieces = 0;
};

// The result is complete on return. It writes D's elements and no other byte; D may be C. Nothing is written
// if an argument is bad or an operand packed. Matrices that exceed one allocation or the device's memory are
// multiplied in pieces; where that cuts k, each piece adds one rounding in the type of the partial sums. A
// device that fails between pieces leaves the earlier ones written. Safe from many threads.
HostGemmReport multiply_on_host_memory(Device& device, const Problem& problem, const Operands& operands,
                                       const PlanOptions& options = {});

// The same in less time: a large GEMM goes through in panels, and the host copies the next one in and the
// previous one out while the device multiplies. The kernels are not waited for, so device_seconds stays zero.
HostGemmReport stream_host_gemm(Device& device, const Problem& problem, const Operands& operands,
                                const PlanOptions& options = {}, const Panels& panels = {});

}  // namespace anygemm::host
