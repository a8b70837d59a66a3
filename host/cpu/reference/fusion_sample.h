// Seeded operands of a fusion, side by side in one range of bytes, and the right answer for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "host/ops/fusion/fusion.h"

namespace anygemm::host {

// Each is the worst over the outputs' tokens, relative to that token's right answer. Both are NaN if an
// output is, or if a byte between its elements has changed.
struct FusionError {
  double rms = 0;
  double largest = 0;
};

class FusionSample {
 public:
  // The fusion's operands are plain. Token j's activations are multiplied by token_scales[j], if there is
  // one.
  explicit FusionSample(const Fusion& fusion, std::span<const double> token_scales = {});

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  // The Ds and the result come last.
  [[nodiscard]] uint64_t output_offset() const { return output_offset_; }
  [[nodiscard]] std::vector<Operands> operands_at(uint64_t address) const;
  // So that a test can plant values of its own, before it asks for the error.
  std::span<std::byte> operand(Operand which, size_t group = 0);

  // `outputs` are the bytes from output_offset() on.
  [[nodiscard]] FusionError error_of(std::span<const std::byte> outputs) const;

 private:
  std::span<std::byte> append(size_t group, Operand operand, uint64_t bytes);
  [[nodiscard]] const std::byte* at(size_t group, Operand operand) const;
  [[nodiscard]] std::vector<float> activations() const;
  // [token][slot][m]
  [[nodiscard]] std::vector<double> product(size_t group, const std::vector<float>& activations) const;
  [[nodiscard]] std::vector<double> combined(const std::vector<std::vector<double>>& products) const;

  Fusion fusion_;
  std::vector<Operands> places_;  // Their addresses are offsets.
  std::vector<std::byte> bytes_;
  uint64_t output_offset_ = 0;
};

}  // namespace anygemm::host
