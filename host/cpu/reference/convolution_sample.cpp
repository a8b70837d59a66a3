#include "host/cpu/reference/convolution_sample.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/convert.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kGuardBytes = 256;
constexpr std::byte kUnwritten{0x7b};

uint64_t index_in(bool has_channels_last, uint64_t channels, uint64_t pixels, uint64_t batch,
                  uint64_t channel, uint64_t pixel) {
  return batch * channels * pixels +
         (has_channels_last ? pixel * channels + channel : channel * pixels + pixel);
}

std::optional<uint64_t> pixel_under(const Convolution& problem, uint64_t output_pixel, uint64_t tap) {
  uint64_t pixel = 0;
  uint64_t stride = 1;
  for (const ConvolutionAxis& axis : problem.axes) {
    const uint64_t padded =
        output_pixel % axis.output_size() * axis.stride + tap % axis.window * axis.dilation;
    if (padded < axis.padding_before || padded - axis.padding_before >= axis.size) return std::nullopt;
    pixel += (padded - axis.padding_before) * stride;
    stride *= axis.size;
    output_pixel /= axis.output_size();
    tap /= axis.window;
  }
  return pixel;
}

}  // namespace

Convolution small_like(const Convolution& large) {
  Convolution small = large;
  small.batches = 1;
  small.groups = 1;
  small.input_channels = 61;
  small.output_channels = 131;
  small.axes = {{{.size = 13, .window = 3, .padding_before = 1, .padding_after = 1},
                 {.size = 22, .window = 2, .stride = 2},
                 {}}};
  return small;
}

ConvolutionSample::ConvolutionSample(const Convolution& convolution, double magnitude)
    : problem_(convolution) {
  const OperandNeeds needs = operand_needs(convolution);
  for (const auto& [operand, type, scale] : {std::tuple{Operand::a, convolution.weight_type, 1 / magnitude},
                                             {Operand::b, convolution.input_type, magnitude},
                                             {Operand::bias, Type::f32, 1.0},
                                             {Operand::d, convolution.output_type, 0.0}}) {
    const Span place{.address = bytes_.size(), .bytes = needs.bytes.at(static_cast<size_t>(operand))};
    places_[operand] = place;
    bytes_.resize(round_up(place.address + place.bytes + kGuardBytes, kGuardBytes), kUnwritten);
    for (uint64_t at = place.address; scale != 0 && at < place.address + place.bytes;
         at += element_bytes(type))
      store_element(type, scale * std::sin(static_cast<double>(at * at % 1000003)), &bytes_[at]);
  }
}

Operands ConvolutionSample::operands_at(uint64_t address) const {
  Operands operands = places_;
  for (Span& span : operands.spans) span.address = span.bytes != 0 ? address + span.address : 0;
  return operands;
}

double ConvolutionSample::element(Operand operand, Type type, uint64_t index) const {
  return load_element(type, &bytes_[places_[operand].address + index * element_bytes(type)]);
}

ConvolutionSample::Sum ConvolutionSample::sum_at(uint64_t batch, uint64_t channel, uint64_t pixel) const {
  Sum sum;
  const auto add = [&](double term) { sum = {sum.value + term, sum.magnitudes + std::abs(term)}; };
  if (problem_.has_bias) add(element(Operand::bias, Type::f32, channel));
  const uint64_t taps = problem_.taps();
  const uint64_t inputs = problem_.group_inputs();
  const uint64_t pixels = problem_.input_pixels();
  const uint64_t first_input = channel / problem_.group_outputs() * inputs;
  for (uint64_t tap = 0; tap < taps; ++tap) {
    const std::optional<uint64_t> from = pixel_under(problem_, pixel, tap);
    for (uint64_t input = 0; from && input < inputs; ++input) {
      const uint64_t index = index_in(problem_.input_has_channels_last, problem_.input_channels, pixels,
                                      batch, first_input + input, *from);
      add(element(Operand::a, problem_.weight_type, (channel * inputs + input) * taps + tap) *
          element(Operand::b, problem_.input_type, index));
    }
  }
  return sum;
}

std::string ConvolutionSample::fault_in(std::span<const std::byte> results) const {
  const FloatFormat output = format_of(problem_.output_type);
  double share =
      static_cast<double>(problem_.taps() * problem_.group_inputs() + 1) * format_of(Type::f32).epsilon();
  if (problem_.may_narrow_to_f16) share += format_of(Type::f16).epsilon();
  const uint64_t pixels = problem_.output_pixels();
  uint64_t wrong = 0;
  for (uint64_t row = 0; row < problem_.batches * problem_.output_channels; ++row) {
    const uint64_t batch = row / problem_.output_channels;
    const uint64_t channel = row % problem_.output_channels;
    for (uint64_t pixel = 0; pixel < pixels; ++pixel) {
      const Sum sum = sum_at(batch, channel, pixel);
      const uint64_t index = index_in(problem_.output_has_channels_last, problem_.output_channels, pixels,
                                      batch, channel, pixel);
      const double error =
          std::abs(load_element(problem_.output_type, &results[index * element_bytes(problem_.output_type)]) -
                   sum.value);
      const double bound =
          share * sum.magnitudes + output.epsilon() * std::abs(sum.value) + output.least_subnormal();
      if (std::isnan(error) || error > bound) ++wrong;
    }
  }
  if (wrong != 0) return std::to_string(wrong) + " results of a convolution were wrong";
  const bool is_guarded = std::ranges::all_of(results.subspan(places_[Operand::d].bytes),
                                              [](std::byte each) { return each == kUnwritten; });
  return is_guarded ? "" : "a convolution wrote past its output";
}

}  // namespace anygemm::host
