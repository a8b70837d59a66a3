// Operands for a convolution, and the check of its result against one in f64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/ops/convolution/problem.h"

namespace anygemm::host {

// A convolution of a few tiles, with edges along every axis, that takes the pipelines of `large`.
Convolution small_like(const Convolution& large);

// The operands lie side by side in one range of bytes. The output comes last, and a guard follows it.
class ConvolutionSample {
 public:
  // The inputs are below `magnitude`, and the weights below its reciprocal.
  explicit ConvolutionSample(const Convolution& convolution, double magnitude = 1);

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] uint64_t output_offset() const { return places_[Operand::d].address; }
  [[nodiscard]] Operands operands_at(uint64_t address) const;

  // `results` are the bytes from output_offset() on. Empty if each is within the bound of
  // docs/convolution.md.
  [[nodiscard]] std::string fault_in(std::span<const std::byte> results) const;

 private:
  struct Sum {
    double value = 0;
    double magnitudes = 0;
  };

  [[nodiscard]] double element(Operand operand, Type type, uint64_t index) const;
  [[nodiscard]] Sum sum_at(uint64_t batch, uint64_t channel, uint64_t pixel) const;

  Convolution problem_;
  Operands places_;  // Their addresses are offsets.
  std::vector<std::byte> bytes_;
};

}  // namespace anygemm::host
