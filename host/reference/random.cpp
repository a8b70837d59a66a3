#include "host/reference/random.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "host/error.h"
#include "host/plan/arithmetic.h"
#include "host/reference/convert.h"
#include "host/reference/parallel.h"
#include "host/reference/tile.h"

namespace anygemm::host {
namespace {

// Each chunk has a sequence of its own, and a copy of `draw`.
template <typename Draw>
void fill(Type type, std::span<std::byte> bytes, uint64_t seed, const Draw& draw) {
  constexpr uint64_t kChunk = uint64_t{1} << 16;
  constexpr uint64_t kStepsPerElement = 16;
  const uint64_t size = element_bytes(type);
  const uint64_t count = bytes.size() / size;
  parallel_for(divide_up(count, kChunk), kChunk * kStepsPerElement, [&](uint64_t chunk) {
    Random random(seed, chunk);
    Draw next = draw;
    const IndexRange range = piece(chunk, kChunk, count);
    for (uint64_t i = range.first; i < range.first + range.count; ++i) {
      store_element(type, next(random), &bytes[i * size]);
    }
  });
}

// Marsaglia's polar method, which gives two values at a time.
class NormalDraw {
 public:
  double operator()(Random& random) {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    for (;;) {
      const double x = 2 * random.uniform() - 1;
      const double y = 2 * random.uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * scale;
      return x * scale;
    }
  }

 private:
  bool has_spare_ = false;
  double spare_ = 0;
};

}  // namespace

void fill_normal(Type type, std::span<std::byte> bytes, uint64_t seed) {
  fill(type, bytes, seed, NormalDraw());
}

void fill_exact(Type type, std::span<std::byte> bytes, uint64_t seed, uint64_t k) {
  if (k > kMaxExactDepth) {
    throw Error(Failure::invalid_argument, "k is " + std::to_string(k) + "; sums are exact only up to " +
                                               std::to_string(kMaxExactDepth));
  }
  uint64_t largest = 4;
  while (largest * largest * k > kMaxExactDepth) largest /= 2;
  // Never zero, so that every term counts.
  fill(type, bytes, seed, [largest](Random& random) {
    const uint64_t bits = random.bits();
    const auto size = static_cast<double>(1 + (bits & (largest - 1)));
    return bits >> 63 != 0 ? -size : size;
  });
}

}  // namespace anygemm::host
