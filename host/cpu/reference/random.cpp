#include "host/cpu/reference/random.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/tile.h"

namespace anygemm::host {
namespace {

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

void fill_in_chunks(std::span<std::byte> bytes, uint64_t item_bytes, uint64_t seed,
                    const std::function<void(std::span<std::byte>, Random&)>& fill_chunk) {
  constexpr uint64_t kChunk = uint64_t{1} << 16;
  constexpr uint64_t kOperationsPerItem = 16;
  const uint64_t count = bytes.size() / item_bytes;
  parallel_for(divide_up(count, kChunk), kChunk * kOperationsPerItem, [&](uint64_t chunk) {
    Random random(seed, chunk);
    const IndexRange range = piece(chunk, kChunk, count);
    fill_chunk(bytes.subspan(range.first * item_bytes, range.count * item_bytes), random);
  });
}

void fill_normal(Type type, std::span<std::byte> bytes, uint64_t seed) {
  if (type == Type::i8) {
    fill_drawn(type, bytes, seed,
               [](Random& random) { return static_cast<double>(random.below(256)) - 128; });
  } else if (type == Type::i32) {
    fill_drawn(type, bytes, seed,
               [normal = NormalDraw()](Random& random) mutable { return 0x1p15 * normal(random); });
  } else {
    fill_drawn(type, bytes, seed, NormalDraw());
  }
}

void fill_exact(Type type, std::span<std::byte> bytes, uint64_t seed, uint64_t k) {
  if (k > kMaxExactK) {
    throw Error(Failure::invalid_argument,
                "k is " + std::to_string(k) + "; sums are exact only up to " + std::to_string(kMaxExactK));
  }
  uint64_t largest = 4;
  while (largest * largest * k > kMaxExactK) largest /= 2;
  // Never zero, so that every term counts.
  fill_drawn(type, bytes, seed, [largest](Random& random) {
    const uint64_t bits = random.bits();
    const auto size = static_cast<double>(1 + (bits & (largest - 1)));
    return bits >> 63 != 0 ? -size : size;
  });
}

}  // namespace anygemm::host
