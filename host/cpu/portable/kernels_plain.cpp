// The microkernel for any CPU, without intrinsics.
#include <cstring>

#include "host/cpu/portable/tile.h"

namespace anygemm::host::portable {
namespace {

struct Plain {
#ifdef __GNUC__
  // The CPU's own vectors, or scalars where it has none.
  using Vector = float __attribute__((vector_size(16)));
#else
  using Vector = float;
#endif
  static constexpr size_t kLanes = sizeof(Vector) / sizeof(float);

  static Vector load(const float* from) {
    Vector x;
    std::memcpy(&x, from, sizeof(x));
    return x;
  }
  static void store(float* to, Vector x) { std::memcpy(to, &x, sizeof(x)); }
  static Vector splat(float x) { return x - Vector{}; }
  static Vector add(Vector x, Vector y) { return x + y; }
  static Vector multiply(Vector x, Vector y) { return x * y; }
};

}  // namespace

constinit const Kernels kPlainKernels = kernels_of<Plain>(VectorWidth::plain);

}  // namespace anygemm::host::portable
