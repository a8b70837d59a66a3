#pragma once

#include <array>
#include <cstdint>

#include "host/core/element_type.h"
#include "host/plan/operands.h"

// A convolution of the input in Operand::b by the weights in Operand::a.
// backend/include/anygemm_convolution.h has the layouts and the limits.
namespace anygemm::host {

struct ConvolutionAxis {
  uint64_t size = 1;
  uint64_t window = 1;
  uint64_t stride = 1;
  uint64_t dilation = 1;
  uint64_t padding_before = 0;
  uint64_t padding_after = 0;

  [[nodiscard]] uint64_t reach() const { return (window - 1) * dilation + 1; }
  [[nodiscard]] uint64_t padded_size() const { return padding_before + size + padding_after; }
  [[nodiscard]] uint64_t output_size() const { return (padded_size() - reach()) / stride + 1; }
};

// As a GEMM for each batch and group, m counts the group's output channels, n the output's pixels, and k the
// window's taps times the group's input channels.
struct Convolution {
  Type weight_type = Type::f32;
  Type input_type = Type::f32;
  Type output_type = Type::f32;
  bool input_has_channels_last = false;
  bool output_has_channels_last = false;
  bool has_bias = false;
  bool may_narrow_to_f16 = false;
  uint64_t batches = 1;
  uint64_t input_channels = 1;
  uint64_t output_channels = 1;
  uint64_t groups = 1;
  std::array<ConvolutionAxis, 3> axes;

  [[nodiscard]] uint64_t group_inputs() const { return input_channels / groups; }
  [[nodiscard]] uint64_t group_outputs() const { return output_channels / groups; }
  // These three saturate.
  [[nodiscard]] uint64_t taps() const;
  [[nodiscard]] uint64_t input_pixels() const;
  [[nodiscard]] uint64_t output_pixels() const;
};

// Throws an Error that names the field at fault.
void validate(const Convolution& convolution);

// Of a valid convolution, without a workspace.
OperandNeeds operand_needs(const Convolution& convolution);

}  // namespace anygemm::host
