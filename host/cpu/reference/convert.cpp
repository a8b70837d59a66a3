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

template <typename Stored, typename Widen>
void load_as(const std::byte* first, uint64_t stride, uint64_t count, double* values, uint64_t value_stride,
             Widen widen) {
  for (uint64_t i = 0; i < count; ++i) {
    Stored stored{};
    std::memcpy(&stored, first + i * stride * sizeof(Stored), sizeof(Stored));
    values[i * value_stride] = widen(stored);
  }
}

template <typename Stored>
void store_as(Stored stored, std::byte* element) {
  std::memcpy(element, &stored, sizeof(Stored));
}

template <typename Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  return static_cast<Integer>(std::rint(std::clamp<double>(value, Limits::min(), Limits::max())));
}

[[noreturn]] void refuse_blocks(Type type) {
  throw Error(Failure::invalid_argument, std::string(info(type).name) + " has blocks, not elements");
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
  switch (type) {
    case Type::f32:
      store_as(static_cast<float>(value), element);
      break;
    case Type::f16:
      store_as(f16_bits(value), element);
      break;
    case Type::bf16:
      store_as(bf16_bits(value), element);
      break;
    case Type::f64:
      store_as(value, element);
      break;
    case Type::i8:
      store_as(saturated<int8_t>(value), element);
      break;
    case Type::i32:
      store_as(saturated<int32_t>(value), element);
      break;
    default:
      refuse_blocks(type);
  }
}

void load_elements(Type type, const std::byte* first, uint64_t stride, uint64_t count, double* values,
                   uint64_t value_stride) {
  switch (type) {
    case Type::f32:
      load_as<float>(first, stride, count, values, value_stride, [](float x) { return double{x}; });
      break;
    case Type::f16:
      load_as<uint16_t>(first, stride, count, values, value_stride, [](uint16_t x) { return f16_value(x); });
      break;
    case Type::bf16:
      load_as<uint16_t>(first, stride, count, values, value_stride, [](uint16_t x) { return bf16_value(x); });
      break;
    case Type::f64:
      load_as<double>(first, stride, count, values, value_stride, [](double x) { return x; });
      break;
    case Type::i8:
      load_as<int8_t>(first, stride, count, values, value_stride, [](double x) { return x; });
      break;
    case Type::i32:
      load_as<int32_t>(first, stride, count, values, value_stride, [](double x) { return x; });
      break;
    default:
      refuse_blocks(type);
  }
}

}  // namespace anygemm::host
