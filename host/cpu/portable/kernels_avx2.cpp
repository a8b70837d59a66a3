// The microkernel for AVX2, and the conversions that use it.
#include "host/cpu/portable/processor.h"
#include "host/cpu/portable/tile.h"

#if ANYGEMM_X86
#include <immintrin.h>

namespace anygemm::host::portable {
namespace {

struct Avx2 {
  using Vector = __m256;
  static constexpr size_t kLanes = 8;

  static Vector load(const float* from) { return _mm256_loadu_ps(from); }
  static void store(float* to, Vector x) { _mm256_storeu_ps(to, x); }
  static Vector splat(float x) { return _mm256_set1_ps(x); }
  static Vector add(Vector x, Vector y) { return _mm256_add_ps(x, y); }
  static Vector multiply(Vector x, Vector y) { return _mm256_mul_ps(x, y); }
};

}  // namespace

constinit const Kernels kAvx2Kernels = kernels_of<Avx2>(VectorWidth::avx2);

void widen_f16_with_avx2(const std::byte* from, size_t length, float* out) {
  for (size_t i = 0; i < length; i += 8) {
    Avx2::store(out + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + 2 * i))));
  }
}

void transpose_with_avx2(const std::byte* first, size_t stride, size_t length, float* out,
                         size_t out_stride) {
  for (size_t i = 0; i < length; i += 4) {
    // Runs r and r + 4 share a vector, so that no shuffle has to cross its halves.
    const auto pair = [&](size_t run) {
      const auto at = [&](size_t own) {
        return _mm_loadu_ps(reinterpret_cast<const float*>(first + own * stride) + i);
      };
      return _mm256_insertf128_ps(_mm256_castps128_ps256(at(run)), at(run + 4), 1);
    };
    const __m256 early_01 = _mm256_unpacklo_ps(pair(0), pair(1));
    const __m256 late_01 = _mm256_unpackhi_ps(pair(0), pair(1));
    const __m256 early_23 = _mm256_unpacklo_ps(pair(2), pair(3));
    const __m256 late_23 = _mm256_unpackhi_ps(pair(2), pair(3));
    Avx2::store(out + i * out_stride, _mm256_shuffle_ps(early_01, early_23, 0x44));
    Avx2::store(out + (i + 1) * out_stride, _mm256_shuffle_ps(early_01, early_23, 0xee));
    Avx2::store(out + (i + 2) * out_stride, _mm256_shuffle_ps(late_01, late_23, 0x44));
    Avx2::store(out + (i + 3) * out_stride, _mm256_shuffle_ps(late_01, late_23, 0xee));
  }
}

}  // namespace anygemm::host::portable
#endif
