#include "bench/sides/cpu_side.h"

#include <algorithm>
#include <utility>

#include "host/cpu/reference/gemm.h"

namespace anygemm::bench {

CpuContender::CpuContender(const CaseData& data, host::Narrowing narrowing, Multiply multiply)
    : data_(data),
      narrowing_(narrowing),
      multiply_(std::move(multiply)),
      copies_(data.copies * data.copy_stride),
      d_(data.inputs.workload().bytes(host::Operand::d)) {
  for (uint64_t copy = 0; copy < data.copies; ++copy)
    std::ranges::copy(data.bytes(Role::weights), &copies_[copy * data.copy_stride]);
}

void CpuContender::compute(std::span<std::byte> result) {
  std::ranges::fill(result, std::byte{host::harness::kPoisonByte});
  multiply(data_.copies - 1, 0, result);
}

double CpuContender::time_burst(uint32_t runs) {
  const Stopwatch burst;
  for (uint32_t i = 0; i < runs; ++i) {
    ++runs_;
    multiply(runs_ % data_.copies, runs_ % kIdSets, d_);
  }
  return burst.seconds();
}

void CpuContender::multiply(uint64_t copy, uint64_t id_set, std::span<std::byte> d) const {
  host::Operands operands = data_.inputs.operands(d, id_set);
  data_.inputs.block(Role::weights)
      ->layout.place(host::host_span(copies_).address + (copy * data_.copy_stride), operands);
  multiply_(operands);
}

}  // namespace anygemm::bench
