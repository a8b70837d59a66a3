// Reads a caller's integers, which have 32 or 64 bits under the same names. Fortran's come by pointer.
// CBLAS's fill a register or a stack slot of 64 bits at either width, so they are taken whole, with whatever
// lies in their high halves. Either way a call can be passed on without knowing its width.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backend/blas/next_blas.h"

namespace anygemm::blas {

using Word = int64_t;
using Integer = const void*;
struct IntegerArray;

template <typename Value>
Value value_of(Word word) {
  return static_cast<Value>(word);
}

template <typename Value>
Value value_of(Integer pointer) {
  Value value = 0;
  std::memcpy(&value, pointer, sizeof value);
  return value;
}

int32_t low_half(auto integer) { return value_of<int32_t>(integer); }

// An integer that needs more than 32 bits reads as a bad argument, which leaves the call to the next BLAS.
struct IntegerReader {
  int32_t operator()(auto size) const { return fits(size) ? low_half(size) : -1; }
  [[nodiscard]] int32_t increment(auto step) const { return fits(step) ? low_half(step) : 0; }
  [[nodiscard]] int32_t element(const IntegerArray* sizes, int64_t index) const {
    return (*this)(reinterpret_cast<const std::byte*>(sizes) + index * (width == Width::ilp64 ? 8 : 4));
  }
  [[nodiscard]] bool fits(auto integer) const {
    return width != Width::ilp64 || value_of<int64_t>(integer) == low_half(integer);
  }

  Width width;
};

}  // namespace anygemm::blas
