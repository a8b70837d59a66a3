#include "host/cpu/reference/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

#include "host/core/error.h"

namespace anygemm::host {
namespace {

static_assert(std::numeric_limits<float>::is_iec559 && std::numeric_limits<double>::is_iec559);

constexpr FloatFormat kF16 = format_of(Type::f16);
constexpr FloatFormat kBf16 = format_of(Type::bf16);
constexpr FloatFormat kF64 = format_of(Type::f64);

// Straight from f64: a stop at f32 would round twice.
uint64_t magnitude_bits(FloatFormat format, double value) {
  const int fraction_bits = format.precision - 1;
  const int min_exponent = 1 - format.max_exponent;
  const uint64_t infinity = static_cast<uint64_t>(2 * format.max_exponent + 1) << fraction_bits;
  if (std::isnan(value)) return infinity | uint64_t{1} << (fraction_bits - 1);

  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  const int exponent = static_cast<int>(bits >> 52) - kF64.max_exponent;
  if (exponent > format.max_exponent) return infinity;
  if (exponent < min_exponent - format.precision) return 0;

  constexpr uint64_t kImplicitOne = uint64_t{1} << 52;
  const uint64_t significand = (bits & (kImplicitOne - 1)) | kImplicitOne;
  const int dropped = kF64.precision - format.precision + std::max(0, min_exponent - exponent);
  const uint64_t half = uint64_t{1} << (dropped - 1);
  const uint64_t rounded = (significand + half - 1 + ((significand >> dropped) & 1)) >> dropped;
  // The implicit one, and any carry out of rounding, add to the exponent field.
  return (static_cast<uint64_t>(std::max(0, exponent - min_exponent)) << fraction_bits) + rounded;
}

uint16_t narrow(FloatFormat format, double value) {
  return static_cast<uint16_t>((std::signbit(value) ? 0x8000U : 0U) | magnitude_bits(format, value));
}

template <typename Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  return static_cast<Integer>(std::rint(std::clamp<double>(value, Limits::min(), Limits::max())));
}

// Calls visit(from f64, to f64) with the conversions of a type. The first returns the element as it is
// stored.
template <typename Visit>
void with_conversions(Type type, const Visit& visit) {
  const auto cast = [](auto x) { return static_cast<double>(x); };
  switch (type) {
    case Type::f32:
      return visit([](double x) { return static_cast<float>(x); }, cast);
    case Type::f16:
      return visit(f16_bits, [](uint16_t x) { return f16_value(x); });
    case Type::bf16:
      return visit(bf16_bits, [](uint16_t x) { return bf16_value(x); });
    case Type::f64:
      return visit(cast, cast);
    case Type::i8:
      return visit(saturated<int8_t>, cast);
    case Type::i32:
      return visit(saturated<int32_t>, cast);
    default:
      throw Error(Failure::invalid_argument, std::string(info(type).name) + " has blocks, not elements");
  }
}

}  // namespace

double FloatFormat::epsilon() const { return std::ldexp(1.0, 1 - precision); }
double FloatFormat::least_normal() const { return std::ldexp(1.0, 1 - max_exponent); }
double FloatFormat::least_subnormal() const { return least_normal() * epsilon(); }
double FloatFormat::greatest() const { return std::ldexp(2.0 - epsilon(), max_exponent); }

uint16_t f16_bits(double value) { return narrow(kF16, value); }
uint16_t bf16_bits(double value) { return narrow(kBf16, value); }

double f16_value(uint16_t bits) {
  const uint64_t magnitude = bits & 0x7fffU;
  const uint64_t sign = uint64_t{bits & 0x8000U} << 48;
  if (magnitude < 0x400) {
    return std::bit_cast<double>(sign | std::bit_cast<uint64_t>(static_cast<double>(magnitude) * 0x1p-24));
  }
  const uint64_t rebias = magnitude >= 0x7c00 ? 2047 - 31 : 1023 - 15;
  return std::bit_cast<double>(sign | ((magnitude << 42) + (rebias << 52)));
}

double bf16_value(uint16_t bits) { return static_cast<double>(std::bit_cast<float>(uint32_t{bits} << 16)); }

double round_to(Type type, double value) {
  std::array<std::byte, sizeof(double)> element{};
  store_element(type, value, element.data());
  return load_element(type, element.data());
}

double load_element(Type type, const std::byte* element) {
  double value = 0;
  load_elements(type, element, 1, 1, &value, 1);
  return value;
}

void store_element(Type type, double value, std::byte* element) {
  with_conversions(type, [&](auto from_f64, auto /*to_f64*/) {
    const auto stored = from_f64(value);
    std::memcpy(element, &stored, sizeof stored);
  });
}

void load_elements(Type type, const std::byte* first, uint64_t stride, uint64_t count, double* values,
                   uint64_t value_stride) {
  with_conversions(type, [=](auto from_f64, auto to_f64) {
    for (uint64_t i = 0; i < count; ++i) {
      decltype(from_f64(0.0)) stored{};
      std::memcpy(&stored, first + i * stride * sizeof stored, sizeof stored);
      values[i * value_stride] = to_f64(stored);
    }
  });
}

}  // namespace anygemm::host
