#include "bench/cpu_side.h"

#include <algorithm>
#include <utility>

#include "host/cpu/reference/gemm.h"

namespace anygemm::bench {

using host::Operand;

CpuContender::CpuContender(const Workload& workload, host::Narrowing narrowing, Multiply multiply)
    : workload_(workload),
      narrowing_(narrowing),
      multiply_(std::move(multiply)),
      copies_(workload.weights().copies() * workload.weights().pitch()),
      d_(host::extent_bytes(workload.problem(), Operand::d)) {
  const Weights& weights = workload.weights();
  for (uint64_t copy = 0; copy < weights.copies(); ++copy) {
    std::ranges::copy(weights.bytes(), &copies_[copy * weights.pitch()]);
  }
}

void CpuContender::compute(std::span<std::byte> result) {
  std::ranges::fill(result, std::byte{kPoisonByte});
  multiply(workload_.weights().copies() - 1, 0, result);
}

double CpuContender::time_burst(uint32_t runs) {
  const Stopwatch burst;
  for (uint32_t i = 0; i < runs; ++i) {
    ++runs_;
    multiply(runs_ % workload_.weights().copies(), runs_ % kIdSets, d_);
  }
  return burst.seconds();
}

void CpuContender::multiply(uint64_t copy, uint64_t id_set, std::span<std::byte> d) const {
  const Weights& weights = workload_.weights();
  host::Operands operands = workload_.inputs().operands(d, id_set);
  weights.block()->layout.place(host::host_span(copies_).address + (copy * weights.pitch()), operands);
  multiply_(operands);
}

}  // namespace anygemm::bench
