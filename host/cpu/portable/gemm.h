// The portable GEMM on the CPU, which gives the same bits as every device.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "host/ops/gemm/problem.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::host {

// `plain` names no instruction set, and runs on every CPU.
enum class VectorWidth { widest, plain, neon, sse2, avx2, avx512 };
inline constexpr std::array kVectorWidths{VectorWidth::plain, VectorWidth::neon, VectorWidth::sse2,
                                          VectorWidth::avx2, VectorWidth::avx512};

std::string_view width_name(VectorWidth width);
bool cpu_has(VectorWidth width);

// None changes a bit of the result.
struct CpuOptions {
  uint32_t thread_count = 0;  // The most, the caller's included. Zero: one for each hardware thread.
  VectorWidth width = VectorWidth::widest;
  bool splits_finely = false;  // For tests: shares even a tiny GEMM among all of the threads.
};

// Computes the portable bits of docs/numerics.md on the CPU, whatever problem.determinism says. The operands
// are host memory and not packed, and D may be C. The caller's rounding mode, flush flags and traps have no
// effect and are left as they were. Validates its arguments, and throws Error.
void portable_gemm(const Problem& problem, const Operands& operands, const CpuOptions& options = {});

}  // namespace anygemm::host
