#pragma once

#include <functional>
#include <vector>

#include "bench/method/contender.h"

// A side that multiplies in host memory, with its own copies of A.
namespace anygemm::bench {

class CpuContender final : public Contender {
 public:
  using Multiply = std::function<void(const host::Operands&)>;

  CpuContender(const CaseData& data, host::Narrowing narrowing, Multiply multiply);

  [[nodiscard]] host::Narrowing narrowing() const override { return narrowing_; }
  void compute(std::span<std::byte> result) override;
  double time_burst(uint32_t runs) override;

 private:
  void multiply(uint64_t copy, uint64_t id_set, std::span<std::byte> d) const;

  const CaseData& data_;
  host::Narrowing narrowing_;
  Multiply multiply_;
  std::vector<std::byte> copies_;
  std::vector<std::byte> d_;
  uint64_t runs_ = 0;
};

}  // namespace anygemm::bench
