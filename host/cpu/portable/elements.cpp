#include "host/cpu/portable/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "host/cpu/portable/processor.h"

#if ANYGEMM_X86
#include <xmmintrin.h>
#endif

// The conversions select rather than branch, so that their loops are vectorised.

namespace anygemm::host::portable {
namespace {

constexpr uint32_t kMagnitude = 0x7fffffff;
constexpr uint32_t kF16Rebias = (127U - 15U) << 23U;

uint32_t bits_of(float x) { return std::bit_cast<uint32_t>(x); }
float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }

float from_f16(uint16_t bits) {
  const int32_t magnitude = bits & 0x7fff;
  const uint32_t normal = (static_cast<uint32_t>(magnitude) << 13U) + kF16Rebias;
  const uint32_t large = magnitude >= 0x7c00 ? normal + kF16Rebias : normal;
  const uint32_t small = bits_of(static_cast<float>(magnitude) * 0x1p-24F);
  return float_of((magnitude < 0x400 ? small : large) | (bits & 0x8000U) << 16U);
}

uint32_t shift_to_nearest_even(uint32_t bits, uint32_t dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped;
}

uint16_t signed_unless_zero(uint32_t magnitude, float x) {
  return static_cast<uint16_t>(magnitude == 0 ? 0 : magnitude | (bits_of(x) >> 16U & 0x8000U));
}

// Adding +0 changes -0 and nothing else.
uint32_t to_f32(float x) { return x != x ? 0x7fc00000 : bits_of(x + 0.0F); }

uint16_t to_f16(float x) {
  const float size = float_of(bits_of(x) & kMagnitude);
  // The last place of 0.5 is worth 2^-24, as is that of an f16 subnormal.
  const uint32_t small = bits_of(size + 0.5F) - bits_of(0.5F);
  const uint32_t large = shift_to_nearest_even(bits_of(std::min(size, 65536.0F)) - kF16Rebias, 13);
  return x != x ? 0x7e00 : signed_unless_zero(size < 0x1p-14F ? small : large, x);
}

uint16_t to_bf16(float x) {
  return x != x ? 0x7fc0 : signed_unless_zero(shift_to_nearest_even(bits_of(x) & kMagnitude, 16), x);
}

int8_t to_i8(float x) {
  constexpr float kLastPlaceIsOne = 0x1.8p23F;
  const float clamped = x != x ? 0.0F : std::min(std::max(x, -128.0F), 127.0F);
  return static_cast<int8_t>(bits_of(clamped + kLastPlaceIsOne));
}

template <typename Stored, typename Convert>
void widen_as(const Runs runs, float* out, size_t out_stride, Convert convert) {
  for (size_t run = 0; run < runs.count; ++run) {
    const std::byte* __restrict from = runs.first + run * runs.stride * sizeof(Stored);
    float* __restrict to = out + run * out_stride;
    for (size_t i = 0; i < runs.length; ++i) {
      Stored stored;
      std::memcpy(&stored, from + i * sizeof(Stored), sizeof(Stored));
      to[i] = convert(stored);
    }
  }
}

template <auto kConvert>
void narrow_as(const float* __restrict values, size_t count, std::byte* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const auto stored = kConvert(values[i]);
    std::memcpy(out + i * sizeof(stored), &stored, sizeof(stored));
  }
}

// Null where the CPU has no instruction for it.
auto f16_converter([[maybe_unused]] const Kernels& kernels) -> void (*)(const std::byte*, size_t, float*) {
#if ANYGEMM_X86
  if (kernels.has_avx2) return widen_f16_with_avx2;
#elif ANYGEMM_NEON
  if (kernels.has_neon) return widen_f16_with_neon;
#endif
  return nullptr;
}

void transpose_floats([[maybe_unused]] const Kernels& kernels, const Runs runs, float* out,
                      size_t out_stride) {
  const auto at = [&](size_t run, size_t i) { return runs.first + (run * runs.stride + i) * sizeof(float); };
  const auto move_singly = [&](size_t run, size_t first) {
    for (size_t i = first; i < runs.length; ++i)
      std::memcpy(out + i * out_stride + run, at(run, i), sizeof(float));
  };
  size_t run = 0;
#if ANYGEMM_X86
  for (; kernels.has_avx2 && run + 8 <= runs.count; run += 8) {
    const size_t whole = runs.length / 8 * 8;
    transpose_with_avx2(at(run, 0), runs.stride * sizeof(float), whole, out + run, out_stride);
    for (size_t j = 0; j < 8; ++j) move_singly(run + j, whole);
  }
  for (; run + 4 <= runs.count; run += 4) {
    size_t i = 0;
    for (; i + 4 <= runs.length; i += 4) {
      __m128 square[4];
      for (size_t j = 0; j < 4; ++j) std::memcpy(&square[j], at(run + j, i), sizeof(__m128));
      _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
      for (size_t j = 0; j < 4; ++j) _mm_storeu_ps(out + (i + j) * out_stride + run, square[j]);
    }
    for (size_t j = 0; j < 4; ++j) move_singly(run + j, i);
  }
#elif ANYGEMM_NEON
  for (; kernels.has_neon && run + 4 <= runs.count; run += 4) {
    const size_t whole = runs.length / 4 * 4;
    transpose_with_neon(at(run, 0), runs.stride * sizeof(float), whole, out + run, out_stride);
    for (size_t j = 0; j < 4; ++j) move_singly(run + j, whole);
  }
#endif
  for (; run < runs.count; ++run) move_singly(run, 0);
}

}  // namespace

Runs runs_of_floats(const float* first, size_t length, size_t count, uint64_t stride) {
  return {Type::f32, reinterpret_cast<const std::byte*>(first), length, count, stride};
}

void widen(const Kernels& kernels, const Runs& runs, float* out, size_t out_stride) {
  if (const auto widen_run = f16_converter(kernels);
      widen_run != nullptr && runs.type == Type::f16 && runs.length % 8 == 0) {
    for (size_t run = 0; run < runs.count; ++run)
      widen_run(runs.first + run * runs.stride * sizeof(uint16_t), runs.length, out + run * out_stride);
    return;
  }
  switch (runs.type) {
    case Type::f16:
      return widen_as<uint16_t>(runs, out, out_stride, [](uint16_t bits) { return from_f16(bits); });
    case Type::bf16:
      return widen_as<uint16_t>(runs, out, out_stride, [](uint32_t bits) { return float_of(bits << 16U); });
    case Type::i8:
      return widen_as<int8_t>(runs, out, out_stride, [](int8_t x) { return static_cast<float>(x); });
    default:
      return widen_as<float>(runs, out, out_stride, [](float x) { return x; });
  }
}

void widen_transposed(const Kernels& kernels, const Runs& runs, float* out, size_t out_stride) {
  if (runs.type == Type::f32) return transpose_floats(kernels, runs, out, out_stride);
  constexpr size_t kCount = 8;
  constexpr size_t kLength = 512;
  std::array<float, kCount * kLength> staged;
  for (size_t run = 0; run < runs.count; run += kCount) {
    for (size_t i = 0; i < runs.length; i += kLength) {
      const Runs part{runs.type, runs.first + (run * runs.stride + i) * element_bytes(runs.type),
                      std::min(kLength, runs.length - i), std::min(kCount, runs.count - run), runs.stride};
      widen(kernels, part, staged.data(), kLength);
      transpose_floats(kernels, runs_of_floats(staged.data(), part.length, part.count, kLength),
                       out + i * out_stride + run, out_stride);
    }
  }
}

void narrow(const float* values, size_t count, Type type, std::byte* out) {
  switch (type) {
    case Type::f16:
      return narrow_as<to_f16>(values, count, out);
    case Type::bf16:
      return narrow_as<to_bf16>(values, count, out);
    case Type::i8:
      return narrow_as<to_i8>(values, count, out);
    default:
      return narrow_as<to_f32>(values, count, out);
  }
}

}  // namespace anygemm::host::portable
