// The portable functions of docs/numerics.md, one number at a time. They need the IEEE environment, and a
// compiler that fuses nothing.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace anygemm::host::portable {

inline constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kLog2OfE = 1.4426950408889634F;
inline constexpr float kLogOf2 = 0.6931471805599453F;
// Adding this rounds a number below 2^22 to an integer, which is then in the low bits of the sum.
inline constexpr float kRounder = 12582912;
inline constexpr int32_t kRounderBits = 0x4b400000;
inline constexpr uint32_t kInfinityBits = 0x7f800000;

inline uint32_t magnitude_of(float x) { return std::bit_cast<uint32_t>(x) & 0x7fffffffU; }

// A magnitude below 2^-40 becomes zero, and one above the limit, or NaN, becomes the limit.
inline float bounded(float x, float limit) {
  const auto size = std::bit_cast<float>(std::min(magnitude_of(x), magnitude_of(limit)));
  return size < 0x1p-40F ? 0 : std::copysign(size, x);
}

// x * 2^exponent for a finite x, where a subnormal x or result counts as zero.
inline float scaled(float x, int32_t exponent) {
  const auto field = static_cast<int32_t>(magnitude_of(x) >> 23U);
  const uint32_t size =
      field + exponent > 254 ? kInfinityBits : magnitude_of(x) + (static_cast<uint32_t>(exponent) << 23U);
  return std::copysign(std::bit_cast<float>(std::min(field, field + exponent) < 1 ? 0 : size), x);
}

template <size_t Count>
float polynomial(const std::array<double, Count>& coefficients, float x) {
  auto value = static_cast<float>(coefficients[0]);
  for (size_t i = 1; i < Count; ++i) value = value * x + static_cast<float>(coefficients[i]);
  return value;
}

inline float reciprocal(float x) {
  auto r = std::bit_cast<float>(0x7ef30000U - std::bit_cast<uint32_t>(x));
  for (int i = 0; i < 3; ++i) r = r + r * (1 - x * r);
  return r;
}

inline float inverse_root(float x) {
  auto r = std::bit_cast<float>(0x5f370000U - (std::bit_cast<uint32_t>(x) >> 1U));
  for (int i = 0; i < 3; ++i) r = r + r * (0.5F - x * 0.5F * r * r);
  return r;
}

inline float exp(float x) {
  constexpr std::array kSeries{1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1.0, 1.0};
  const float y = bounded(x, 100);
  const float rounded = y * kLog2OfE + kRounder;
  const float n = rounded - kRounder;
  const float power = polynomial(kSeries, y - n * 0.693359375F + n * 0.00021219444005469057F);
  return std::isnan(x) ? x : scaled(power, std::bit_cast<int32_t>(rounded) - kRounderBits);
}

inline float tail_of(float x) { return std::abs(x) < 69 ? exp(-std::abs(x)) : 0; }

inline float sigmoid(float x) {
  const float tail = tail_of(x);
  const float whole = reciprocal(tail + 1);
  if (std::isnan(x)) return x;
  return x < 0 ? tail * whole : whole;
}

inline float tanh(float x) {
  constexpr std::array kSeries{62.0 / 2835, -17.0 / 315, 2.0 / 15, -1.0 / 3, 1.0};
  if (!(std::abs(x) >= 0x1p-40F)) return x;
  const float y = std::abs(bounded(x, 16));
  const float tail = tail_of(y + y);
  return std::copysign(y < 0.25F ? y * polynomial(kSeries, y * y) : (1 - tail) * reciprocal(tail + 1), x);
}

inline float silu(float x) { return x * sigmoid(x); }

inline float gelu_tanh(float x) {
  const float y = bounded(x, 16);
  return x * sigmoid(y * 1.5957691216057308F * (y * y * 0.044715F + 1));
}

inline float gelu_tanh_slope(float x) {
  const float y = bounded(x, 16);
  const float inner = y * 1.5957691216057308F * (y * y * 0.044715F + 1);
  const float tail = tail_of(inner);
  const float whole = reciprocal(tail + 1);
  const float rise = y * 1.5957691216057308F * (y * y * 0.134145F + 1);
  const float slope = (inner < 0 ? tail * whole : whole) + rise * (tail * whole * whole);
  return std::isnan(x) ? x : slope;
}

// The normal distribution's integral up to x, and exp(-x^2 / 2).
struct Normal {
  float below;
  float bell;
};

inline Normal normal_at(float x) {
  constexpr std::array kFit{-30.25775, 72.88661,  -62.39846, 17.817509, -0.85936886,
                            3.2445533, 1.9446315, 1.1295149, 0.56417245};
  const float z = std::abs(bounded(x, 16)) * 0.7071067811865476F;
  const float t = reciprocal(z + 2);
  const float bell = tail_of(z * z);
  const float tail = polynomial(kFit, t) * t * 0.5F * bell;
  return {x < 0 ? tail : 1 - tail, bell};
}

inline float gelu(float x) { return x * normal_at(x).below; }

inline float gelu_slope(float x) {
  const Normal normal = normal_at(x);
  const float slope = normal.below + bounded(x, 16) * 0.3989422804014327F * normal.bell;
  return std::isnan(x) ? x : slope;
}

}  // namespace anygemm::host::portable
