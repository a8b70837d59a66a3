// The microkernel for SSE2.
#include "host/cpu/portable/processor.h"
#include "host/cpu/portable/tile.h"

#if ANYGEMM_X86
#include <emmintrin.h>

namespace anygemm::host::portable {
namespace {

struct Sse2 {
  using Vector = __m128;
  static constexpr size_t kLanes = 4;

  static Vector load(const float* from) { return _mm_loadu_ps(from); }
  static void store(float* to, Vector x) { _mm_storeu_ps(to, x); }
  static Vector splat(float x) { return _mm_set1_ps(x); }
  static Vector add(Vector x, Vector y) { return _mm_add_ps(x, y); }
  static Vector multiply(Vector x, Vector y) { return _mm_mul_ps(x, y); }
};

}  // namespace

constinit const Kernels kSse2Kernels = kernels_of<Sse2>(VectorWidth::sse2);

}  // namespace anygemm::host::portable
#endif
