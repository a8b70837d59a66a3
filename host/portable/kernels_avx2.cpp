#include "host/portable/tile.h"
#include "host/portable/x86.h"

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

constinit const Kernels kAvx2Kernels = kernels_of<Avx2>();

}  // namespace anygemm::host::portable
#endif
