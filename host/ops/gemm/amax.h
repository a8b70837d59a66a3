#pragma once

#include <cstdint>

#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// Amax tracking. An input that is rounded to f16 keeps its range by scaling each row according to its amax,
// the largest magnitude in it. shaders/common/row_scales.glsl has the rule, and shaders/gemm/rescaling.glsl
// says how the matrix kernel applies it.
namespace anygemm::host {

// Whether f16 fragments of this input end with the amax of each row.
bool has_stored_amax(const Storage& input, Packing packing);
// The slots that a row has there, and the bytes of all rows' slots.
uint64_t amax_slots(uint64_t k);
uint64_t stored_amax_bytes(const Storage& input);

// The registers in which an invocation of a matrix kernel tracks the amax of its rows. Zero if the
// kernel rounds nothing to f16 itself, and so never starts over.
uint64_t amax_registers(const Kernel& kernel, const Gemm& gemm, uint64_t threads);
// The words of shared memory that hold a matrix kernel's amax or scales for a tile. Zero if the kernel has
// none.
uint64_t amax_words(const Kernel& kernel, const Gemm& gemm);

}  // namespace anygemm::host
