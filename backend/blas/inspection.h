// Works out from a GEMM's result what a device does not report: the floating-point exceptions, which programs
// such as NumPy test for after each BLAS call, and whether flushing subnormals could have changed it. The
// caller must have set IEEE's default arithmetic.
#pragma once

#include <cfenv>
#include <cstddef>

#include "backend/blas/call.h"
#include "backend/blas/real_gemm.h"

namespace anygemm::blas {

// The other two are left out: nearly every GEMM is inexact, and none divides.
inline constexpr int kReportedExceptions = FE_OVERFLOW | FE_INVALID | FE_UNDERFLOW;

// The exceptions that the calling thread raises in a task.
template <typename Task>
int exceptions_in(const Task& task) {
  std::feclearexcept(kReportedExceptions);
  task();
  return std::fetestexcept(kReportedExceptions);
}

struct Findings {
  int exceptions = 0;
  // A factor or a term is subnormal, and a result is small enough that flushing it could show.
  bool needs_subnormals = false;
};

// D must be complete. It is read once, and A and B only if it has a zero, a tiny value, an infinity or a NaN.
Findings inspect(const RealGemm& gemm);

// The exceptions of a rank update. C must still have its old values. `result` has the new ones, column-major
// without gaps.
int exceptions_of_update(const Call& call, const std::byte* result);

}  // namespace anygemm::blas
