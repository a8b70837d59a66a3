#include "host/ops/convolution/problem.h"

#include <functional>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

using std::to_string;

// The shaders keep two of an axis's numbers in a word, and count a tensor's bytes in 31 bits.
constexpr uint64_t kMostStep = 0xffff;
constexpr uint64_t kMostBytes = (uint64_t{1} << 31U) - 1;
// A tile cannot stop along k, so this bounds its time.
constexpr uint64_t kMostProducts = uint64_t{1} << 18U;

[[noreturn]] void refuse(const std::string& fault, Failure failure = Failure::invalid_argument) {
  throw Error(failure, "convolution" + fault);
}

template <typename Measure>
uint64_t product_over_axes(const Convolution& convolution, Measure measure) {
  uint64_t product = 1;
  for (const ConvolutionAxis& axis : convolution.axes)
    product = saturating_multiply(product, std::invoke(measure, axis));
  return product;
}

void check_axis(const ConvolutionAxis& axis, const std::string& name) {
  const auto check = [&](const char* field, uint64_t value, uint64_t least, uint64_t most) {
    if (value < least || value > most)
      refuse(name + field + " is " + to_string(value) + "; it must be from " + to_string(least) + " to " +
             to_string(most));
  };
  check(".size", axis.size, 1, kMostBytes);
  check(".window", axis.window, 1, kMostStep);
  check(".stride", axis.stride, 1, kMostStep);
  check(".dilation", axis.dilation, 1, kMostStep);
  check(".padding_before", axis.padding_before, 0, kMostStep);
  check(".padding_after", axis.padding_after, 0, kMostStep);
  if (axis.reach() > axis.padded_size()) {
    refuse(name + "'s window spans " + to_string(axis.reach()) + " elements, and the padded input has " +
           to_string(axis.padded_size()));
  }
}

// Of the weights, and of one batch of the input and of the output.
std::array<uint64_t, 3> tensor_bytes(const Convolution& convolution) {
  const auto bytes = [](uint64_t channels, uint64_t each, Type type) {
    return saturating_multiply(saturating_multiply(channels, each), element_bytes(type));
  };
  return {bytes(convolution.output_channels * convolution.group_inputs(), convolution.taps(),
                convolution.weight_type),
          bytes(convolution.input_channels, convolution.input_pixels(), convolution.input_type),
          bytes(convolution.output_channels, convolution.output_pixels(), convolution.output_type)};
}

}  // namespace

uint64_t Convolution::taps() const { return product_over_axes(*this, &ConvolutionAxis::window); }
uint64_t Convolution::input_pixels() const { return product_over_axes(*this, &ConvolutionAxis::size); }
uint64_t Convolution::output_pixels() const {
  return product_over_axes(*this, &ConvolutionAxis::output_size);
}

void validate(const Convolution& convolution) {
  for (const auto& [field, type] : {std::pair{".weight_type", convolution.weight_type},
                                    {".input_type", convolution.input_type},
                                    {".output_type", convolution.output_type}}) {
    if (type != Type::f32 && type != Type::f16 && type != Type::bf16)
      refuse(std::string(field) + " is " + std::string(info(type).name) + "; it must be f32, f16 or bf16");
  }
  if (convolution.input_channels == 0) refuse(".input_channels is 0");
  if (convolution.groups == 0 || convolution.input_channels % convolution.groups != 0 ||
      convolution.output_channels % convolution.groups != 0) {
    refuse(".groups is " + to_string(convolution.groups) + "; it must divide the " +
           to_string(convolution.input_channels) + " input channels and the " +
           to_string(convolution.output_channels) + " output channels");
  }
  for (size_t index = 0; index < convolution.axes.size(); ++index)
    check_axis(convolution.axes.at(index), ".axes[" + to_string(index) + "]");
  if (saturating_multiply(convolution.taps(), convolution.group_inputs()) > kMostProducts)
    refuse(": the window, over the channels of a group, has more than 2^18 elements", Failure::unsupported);
  constexpr std::array kTensors{": the weights take", ": a batch of the input takes",
                                ": a batch of the output takes"};
  const std::array<uint64_t, 3> bytes = tensor_bytes(convolution);
  for (size_t index = 0; index < bytes.size(); ++index) {
    if (bytes.at(index) > kMostBytes)
      refuse(std::string(kTensors.at(index)) + " 2 GiB or more", Failure::unsupported);
  }
}

OperandNeeds operand_needs(const Convolution& convolution) {
  OperandNeeds needs;
  if (convolution.batches == 0 || convolution.output_channels == 0) return needs;
  const auto set = [&](Operand operand, uint64_t bytes, Type type) {
    needs.bytes.at(static_cast<size_t>(operand)) = bytes;
    needs.alignment.at(static_cast<size_t>(operand)) = static_cast<uint8_t>(element_bytes(type));
  };
  const auto [weights, input, output] = tensor_bytes(convolution);
  set(Operand::a, weights, convolution.weight_type);
  set(Operand::b, input * convolution.batches, convolution.input_type);
  set(Operand::d, output * convolution.batches, convolution.output_type);
  if (convolution.has_bias) set(Operand::bias, convolution.output_channels * sizeof(float), Type::f32);
  return needs;
}

}  // namespace anygemm::host
