#pragma once

#include <cstdint>

#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// What it takes to keep the range of inputs that are rounded to f16. shaders/common/row_scales.glsl has the
// rule by which a row is scaled, and rescaling.glsl beside it says how the matrix kernel applies that.
namespace anygemm::host {

// An item that starts over takes about this many times as long: 2.7 on an H200, at 4096x32x4096 in f16.
inline constexpr double kRestartCost = 3;

// Whether f16 fragments of this input end with the largest magnitude of each row.
bool has_stored_tops(const Storage& input, Packing packing);
// The slots that a row has there, and the bytes of all rows' slots.
uint64_t top_slots(uint64_t depth);
uint64_t stored_tops_bytes(const Storage& input);

// The registers in which an invocation of a matrix kernel watches the magnitudes of its rows. Zero if the
// kernel rounds nothing to f16 itself, and so never starts over.
uint64_t watch_registers(const Kernel& kernel, const Gemm& gemm, uint64_t threads);
// The words of shared memory that hold a tile's tops or scales. Zero if the kernel has none.
uint64_t row_words(const Kernel& kernel, const Gemm& gemm);

}  // namespace anygemm::host
