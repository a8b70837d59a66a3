#pragma once

#include <functional>
#include <vector>

#include "bench/contender.h"

namespace anygemm::bench {

// A product on host memory, with copies of A of its own.
class CpuContender final : public Contender {
 public:
  using Multiply = std::function<void(const host::Operands&)>;

  CpuContender(const Workload& workload, host::Narrowing narrowing, Multiply multiply);

  [[nodiscard]] host::Narrowing narrowing() const override { return narrowing_; }
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t products) override;

 private:
  void multiply(uint64_t copy, uint64_t id_set, std::span<std::byte> d) const;

  const Workload& workload_;
  host::Narrowing narrowing_;
  Multiply multiply_;
  std::vector<std::byte> copies_;
  std::vector<std::byte> d_;
  uint64_t products_ = 0;
};

}  // namespace anygemm::bench
