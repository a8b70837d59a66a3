// Tests the conversions between f64 and the narrower float types.
#include "host/cpu/reference/convert.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>

namespace anygemm::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Half {
  host::Type type;
  int fraction_bits;
  int bias;
  uint16_t (*bits)(double);
  double (*value)(uint16_t);

  [[nodiscard]] uint16_t infinity() const { return static_cast<uint16_t>((2 * bias + 1) << fraction_bits); }
  // The standard's formula. At the bits of infinity it gives the power of two that follows the last number.
  [[nodiscard]] double by_definition(int magnitude) const {
    const int exponent = magnitude >> fraction_bits;
    const double fraction = std::ldexp(magnitude % (1 << fraction_bits), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  }
};

constexpr std::array<Half, 2> kHalves{{{host::Type::f16, 10, 15, host::f16_bits, host::f16_value},
                                       {host::Type::bf16, 7, 127, host::bf16_bits, host::bf16_value}}};

TEST_CASE("Every 16-bit pattern widens to its value and narrows back", "[reference]") {
  for (const Half& half : kHalves) {
    int wrong = 0;
    for (int pattern = 0; pattern <= 0xffff; ++pattern) {
      const int magnitude = pattern & 0x7fff;
      const double value = half.value(static_cast<uint16_t>(pattern));
      bool right = std::signbit(value) == (pattern != magnitude);
      if (magnitude > half.infinity()) {
        right = right && std::isnan(value) && std::isnan(half.value(half.bits(value)));
      } else {
        const double size = magnitude == half.infinity() ? kInfinity : half.by_definition(magnitude);
        right = right && std::abs(value) == size && half.bits(value) == pattern;
      }
      wrong += right ? 0 : 1;
    }
    CAPTURE(info(half.type).name);
    CHECK(wrong == 0);
  }
}

// One f64 step from a midpoint is where a detour through f32 would round twice.
TEST_CASE("Every 16-bit midpoint goes to the even side, and its neighbours to the near one", "[reference]") {
  for (const Half& half : kHalves) {
    int wrong = 0;
    for (int below = 0; below < half.infinity(); ++below) {
      const double midpoint = (half.by_definition(below) + half.by_definition(below + 1)) / 2;
      for (const int sign_bit : {0, 0x8000}) {
        const double sign = sign_bit != 0 ? -1 : 1;
        const bool right = half.bits(sign * midpoint) == sign_bit + below + below % 2 &&
                           half.bits(sign * std::nextafter(midpoint, 0.0)) == sign_bit + below &&
                           half.bits(sign * std::nextafter(midpoint, kInfinity)) == sign_bit + below + 1;
        wrong += right ? 0 : 1;
      }
    }
    CAPTURE(info(half.type).name);
    CHECK(wrong == 0);
  }
}

TEST_CASE("Values far outside a type become infinity or zero", "[reference]") {
  for (const host::Type type : {host::Type::f16, host::Type::bf16, host::Type::f32}) {
    CAPTURE(info(type).name);
    CHECK(round_to(type, -1e300) == -kInfinity);
    CHECK(round_to(type, 1e-300) == 0);
    CHECK(std::signbit(round_to(type, -std::numeric_limits<double>::denorm_min())));
    CHECK(std::isnan(round_to(type, std::numeric_limits<double>::signaling_NaN())));
  }
  CHECK(round_to(host::Type::f32, 1 + 0x1p-24) == 1);
  CHECK(round_to(host::Type::f32, 1 + 0x3p-24) == 1 + 0x1p-22);
  CHECK(round_to(host::Type::f64, 0.1) == 0.1);
}

TEST_CASE("Formats know their limits", "[reference]") {
  CHECK(format_of(host::Type::f16).greatest() == 65504);
  CHECK(format_of(host::Type::f16).least_subnormal() == 0x1p-24);
  CHECK(format_of(host::Type::bf16).epsilon() == 0x1p-7);
  CHECK(format_of(host::Type::f32).least_normal() == double{std::numeric_limits<float>::min()});
  CHECK(format_of(host::Type::f64).greatest() == std::numeric_limits<double>::max());
}

}  // namespace
}  // namespace anygemm::test
