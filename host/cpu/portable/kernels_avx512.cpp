// The microkernel for AVX-512.
#include "host/cpu/portable/processor.h"
#include "host/cpu/portable/tile.h"

#if ANYGEMM_X86
#include <immintrin.h>

namespace anygemm::host::portable {
namespace {

struct Avx512 {
  using Vector = __m512;
  static constexpr size_t kLanes = 16;

  static Vector load(const float* from) { return _mm512_loadu_ps(from); }
  static void store(float* to, Vector x) { _mm512_storeu_ps(to, x); }
  static Vector splat(float x) { return _mm512_set1_ps(x); }
  static Vector add(Vector x, Vector y) { return _mm512_add_ps(x, y); }
  static Vector multiply(Vector x, Vector y) { return _mm512_mul_ps(x, y); }
};

}  // namespace

constinit const Kernels kAvx512Kernels = kernels_of<Avx512>(VectorWidth::avx512);

}  // namespace anygemm::host::portable
#endif
