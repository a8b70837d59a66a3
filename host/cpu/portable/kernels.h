// The CPU's microkernels, one for each vector width, and the packed layout that they read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/cpu/portable/gemm.h"
#include "host/ops/gemm/portable.h"

// A line is one chunk of a row of A or of a column of B, as f32. A tile multiplies a few lines of one operand
// by a panel of the other, which is lines interleaved so that each has a lane of a vector to itself. No sum
// ever crosses lanes, so their number cannot change a bit.

namespace anygemm::host::portable {

// With 8-bit activations, each 32 values of a line have two factors, which follow the values:
//   weights      the scale; then the offset, or the scale of the last 16
//   activations  b_scale; then sum_q
// After all of those come two terms for each 32, one for each half: its offset, or its own sum_q.
inline constexpr size_t kStepLength = 32;
inline constexpr size_t kFirstFactors = kChunkLength;
inline constexpr size_t kSecondFactors = kFirstFactors + kChunkLength / kStepLength;
inline constexpr size_t kHalfTerms = kSecondFactors + kChunkLength / kStepLength;
inline constexpr size_t kLineLength = kHalfTerms + 2 * kChunkLength / kStepLength;
// An odd number of cache lines, so that lines fall in different sets.
inline constexpr size_t kLineStride = ((kLineLength / 16 + 1) | 1U) * 16;
// Two vectors for each of six lines leave four of sixteen registers for the operands.
inline constexpr size_t kTileLines = 6;

// What one step of the K loop adds. These are the rows of the tables in docs/numerics.md.
enum class StepKind { element, scaled_dot, offset_dot, halved_dot, halved_offset_dot };

struct TileWork {
  StepKind step_kind;
  size_t k;
  const float* panel;  // [kLineLength][lanes]. The weights, unless the step is an element.
  const float* lines;  // [line_count][kLineStride]
  size_t line_count;
  float* totals;  // [line_count][totals_stride], to which the chunk's sums are added.
  size_t totals_stride;
};

struct Kernels {
  size_t lanes;  // The lines in a panel.
  void (*add_chunk)(const TileWork& work);
  // Whether the functions below may be called.
  bool has_avx2 = false;
  bool has_neon = false;
};

// With few lines, packing takes most of the time. Each of these takes a multiple of 8 elements.
void widen_f16_with_avx2(const std::byte* from, size_t length, float* out);
// Eight runs of floats, `stride` bytes apart. Element i of run r goes to out[i * out_stride + r].
void transpose_with_avx2(const std::byte* first, size_t stride, size_t length, float* out, size_t out_stride);

// The same for NEON. The second takes four runs, and a multiple of 4 elements.
void widen_f16_with_neon(const std::byte* from, size_t length, float* out);
void transpose_with_neon(const std::byte* first, size_t stride, size_t length, float* out, size_t out_stride);

extern const Kernels kPlainKernels;
extern const Kernels kNeonKernels;
extern const Kernels kSse2Kernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

// Throws Error if the CPU lacks that width.
const Kernels& kernels_for(VectorWidth width);

}  // namespace anygemm::host::portable
