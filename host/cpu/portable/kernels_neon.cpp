// The microkernel for arm64's NEON, and the conversions that use it.
#include "host/cpu/portable/processor.h"
#include "host/cpu/portable/tile.h"

#if ANYGEMM_NEON
#include <arm_neon.h>

namespace anygemm::host::portable {
namespace {

// NEON has 32 registers. With a pair of them for a vector, a tile's accumulators take 24.
struct Neon {
  struct Vector {
    float32x4_t low;
    float32x4_t high;
  };
  static constexpr size_t kLanes = 8;

  static Vector load(const float* from) { return {vld1q_f32(from), vld1q_f32(from + 4)}; }
  static void store(float* to, Vector x) {
    vst1q_f32(to, x.low);
    vst1q_f32(to + 4, x.high);
  }
  static Vector splat(float x) { return {vdupq_n_f32(x), vdupq_n_f32(x)}; }
  // Compilers would fuse these two intrinsics into FMLA, were it not for -ffp-contract=off.
  static Vector add(Vector x, Vector y) { return {vaddq_f32(x.low, y.low), vaddq_f32(x.high, y.high)}; }
  static Vector multiply(Vector x, Vector y) { return {vmulq_f32(x.low, y.low), vmulq_f32(x.high, y.high)}; }
};

// Operands need not be aligned.
uint8x16_t load_bytes(const std::byte* from) { return vld1q_u8(reinterpret_cast<const uint8_t*>(from)); }

}  // namespace

constinit const Kernels kNeonKernels = kernels_of<Neon>(VectorWidth::neon);

void widen_f16_with_neon(const std::byte* from, size_t length, float* out) {
  for (size_t i = 0; i < length; i += 8) {
    const float16x8_t halves = vreinterpretq_f16_u8(load_bytes(from + 2 * i));
    Neon::store(out + i, {vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)});
  }
}

void transpose_with_neon(const std::byte* first, size_t stride, size_t length, float* out,
                         size_t out_stride) {
  for (size_t i = 0; i < length; i += 4) {
    const auto run = [&](size_t own) {
      return vreinterpretq_f32_u8(load_bytes(first + own * stride + i * sizeof(float)));
    };
    const float32x4x2_t even_runs = vzipq_f32(run(0), run(2));
    const float32x4x2_t odd_runs = vzipq_f32(run(1), run(3));
    for (size_t half = 0; half < 2; ++half) {
      const float32x4x2_t elements = vzipq_f32(even_runs.val[half], odd_runs.val[half]);
      vst1q_f32(out + (i + 2 * half) * out_stride, elements.val[0]);
      vst1q_f32(out + (i + 2 * half + 1) * out_stride, elements.val[1]);
    }
  }
}

}  // namespace anygemm::host::portable
#endif
