#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/tiling.h"

// What several families' files share, because their shaders share the loaders and the epilogue.
namespace anygemm::host {

// Bounds on the loop iterations that load four words into shared memory, and that store four results.
inline constexpr uint64_t kRunIterations = 40;
inline constexpr uint64_t kQuadIterations = 72;
// f64's bound is set by the continued fraction of its GELU.
inline uint64_t quad_iterations(const Gemm& gemm) { return gemm.is_f64() ? 500 : kQuadIterations; }

// The shared memory of a portable kernel's guard flags.
inline constexpr uint64_t kGuardBytes = 16;
inline uint64_t code_table_bytes(const Gemm& gemm) { return info(gemm.a.type).table_bytes; }
// The floats that go with a sub-block of either operand of an int8 kernel.
inline uint64_t sub_block_factors(const Gemm& gemm) {
  return info(gemm.a.type).scale_length < kSubBlockLength && has_offsets(gemm.a.type, gemm.weight_groups) ? 4
                                                                                                          : 2;
}

inline void append(std::vector<Kernel>& list, std::span<const Kernel> kernels) {
  list.insert(list.end(), kernels.begin(), kernels.end());
}

// A kernel with software pipelining. The arguments are those of Kernel's fields.
constexpr Kernel pipelined(uint32_t at, Kernel kernel, uint32_t scheduling_barrier = 0) {
  kernel.pipelined_at = at;
  kernel.scheduling_barrier = scheduling_barrier;
  return kernel;
}

inline bool has_portable_activations(const Gemm& gemm) { return gemm.has_portable_activations(); }

// Adds an invocation's share of reading `elements` of an input, in runs of `run_length`.
void add_reads(Footprint& footprint, const Storage& input, uint64_t elements, uint64_t run_length);

// Sets epilogue_fragments to the largest divisor of `fragments` whose shared memory does not lower the
// occupancy much, or else to 1. `beside` is shared memory that the epilogue cannot reuse.
template <typename BytesFor>
void add_epilogue(Footprint& footprint, const Target& target, uint64_t beside, uint32_t fragments,
                  BytesFor bytes_for) {
  const uint64_t by_registers = footprint.threads * std::max<uint64_t>(footprint.accumulators * 5 / 4, 32);
  const uint64_t allowance = std::max(footprint.shared_bytes, by_registers);
  const auto fits = [&](uint64_t bytes) {
    return bytes <= allowance && bytes + beside <= target.facts.shared_memory_bytes;
  };
  uint32_t chosen = fragments;
  while (chosen > 1 && (fragments % chosen != 0 || !fits(bytes_for(chosen)))) --chosen;
  footprint.epilogue_fragments = chosen;
  footprint.shared_bytes = std::max(footprint.shared_bytes, bytes_for(chosen)) + beside;
}

// A portable tile also holds its totals and its recomputed sums. NVIDIA's and Intel's compilers leave
// those in memory.
uint64_t portable_registers(const Tiling& tiling);
// Without packed dot products, a sub-block of each of `rows` is held with a register for each byte.
uint64_t unpacked_registers(uint64_t rows, const Target& target);

// For the scalar and dot families, in which each invocation holds a register tile of 4 x 4 fragments.
std::string register_tile_fault(const Kernel& kernel, const Gemm& gemm, uint32_t mma_k);
// Completes a footprint that has the reads. The iterations are for each four accumulators in a step: those
// that multiply, and those that a portable kernel adds when it recomputes a chunk.
void add_register_tile(Footprint& footprint, const Kernel& kernel, const Gemm& gemm, uint64_t quad_step,
                       uint64_t quad_recompute);

// Completes the footprint of a GEMV kernel that has its step. `sum_iterations` add up one result.
void add_gemv_item(Footprint& footprint, const Kernel& kernel, const Gemm& gemm, uint64_t sum_iterations);
// The same for a kernel with the stages of shaders/gemv/ordered_stages.glsl.
void add_ordered_gemv_item(Footprint& footprint, const Kernel& kernel, const Gemm& gemm,
                           uint64_t sum_iterations);

// For the two vector families, whose invocations spread along K.
constexpr Kernel vector_kernel(uint32_t mma_k, Extent grid, Extent fragments) {
  return {.family = Family::vector, .mma_shape = {1, 1, mma_k}, .grid = grid, .fragments = fragments};
}
std::string vector_shape_fault(const Kernel& kernel, const Gemm& gemm);

}  // namespace anygemm::host
