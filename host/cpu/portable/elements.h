// Converts f32, f16, bf16 and i8 elements to and from f32. It needs the IEEE environment.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/core/element_type.h"
#include "host/cpu/portable/kernels.h"

namespace anygemm::host::portable {

// `count` runs of `length` contiguous elements, which start `stride` elements apart.
struct Runs {
  Type type = Type::f32;
  const std::byte* first = nullptr;
  size_t length = 0;
  size_t count = 1;
  uint64_t stride = 0;
};

Runs runs_of_floats(const float* first, size_t length, size_t count, uint64_t stride);

// Element i of run r goes to out[r * out_stride + i].
void widen(const Kernels& kernels, const Runs& runs, float* out, size_t out_stride);
// Element i of run r goes to out[i * out_stride + r].
void widen_transposed(const Kernels& kernels, const Runs& runs, float* out, size_t out_stride);

// Applies steps 6 and 7 of the epilogue in docs/numerics.md, and writes contiguous elements.
void narrow(const float* values, size_t count, Type type, std::byte* out);

}  // namespace anygemm::host::portable
