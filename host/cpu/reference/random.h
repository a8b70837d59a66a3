// A seeded random generator that is the same everywhere, and fills of plain types that use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "host/cpu/reference/convert.h"

namespace anygemm::host {

// SplitMix64. The standard's distributions differ between libraries, and a seed should name one case.
class Random {
 public:
  static constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

  explicit Random(uint64_t seed) : state_(seed) {}
  // Independent sequences from one seed.
  Random(uint64_t seed, uint64_t stream) : state_(Random(Random(seed).bits() + stream).bits()) {}

  uint64_t bits() {
    state_ += kIncrement;
    uint64_t mixed = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }
  uint64_t below(uint64_t count) { return bits() % count; }
  bool one_in(uint64_t count) { return below(count) == 0; }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }  // In [0, 1).

 private:
  uint64_t state_;
};

// All these fills use the CPU's threads, and give the same bytes on any number of them.

// Cuts `bytes` into chunks of whole items, and gives each a sequence of its own.
void fill_in_chunks(std::span<std::byte> bytes, uint64_t item_bytes, uint64_t seed,
                    const std::function<void(std::span<std::byte>, Random&)>& fill_chunk);

// Elements that draw(random) gives. Each chunk has a copy of `draw`.
template <typename Draw>
void fill_drawn(Type type, std::span<std::byte> bytes, uint64_t seed, const Draw& draw) {
  const size_t size = element_bytes(type);
  fill_in_chunks(bytes, size, seed, [&](std::span<std::byte> chunk, Random& random) {
    Draw next = draw;
    for (size_t at = 0; at < chunk.size(); at += size) store_element(type, next(random), &chunk[at]);
  });
}

// Standard normal values, rounded to a float type. An i8 takes every value equally often, and an i32 is
// normal with a deviation near that of a short sum of i8 products.
void fill_normal(Type type, std::span<std::byte> bytes, uint64_t seed);

// Integers that every type holds, so small that a sum of k products of two of them is exact in f32 in any
// order. Throws if k is beyond kMaxExactK.
inline constexpr uint64_t kMaxExactK = uint64_t{1} << 24;
void fill_exact(Type type, std::span<std::byte> bytes, uint64_t seed, uint64_t k);

}  // namespace anygemm::host
