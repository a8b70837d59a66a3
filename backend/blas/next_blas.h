// Calls the next BLAS, which is the one that a call would have reached without us.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "backend/blas/naming.h"

namespace anygemm::blas {

// The width of a BLAS's integers: 32 bits (LP64) or 64 (ILP64). Both kinds go by the usual symbol names.
enum class Width { untested, lp64, ilp64, unknown };

// D = alpha * op(A) * op(B), column-major.
template <typename Real>
struct GemmArguments {
  bool transposes_a = false;
  bool transposes_b = false;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Real alpha = 1;
  const Real* a = nullptr;
  int64_t lda = 0;
  const Real* b = nullptr;
  int64_t ldb = 0;
  Real* d = nullptr;
  int64_t ldd = 0;
};

struct ForeignGemm {
  [[nodiscard]] bool exists() const { return fortran != nullptr || cblas != nullptr; }

  // Integers are passed with 64 bits. A BLAS that wants 32 reads their low halves.
  template <typename Real>
  void call(const GemmArguments<Real>& arguments) const;

  bool operator==(const ForeignGemm&) const = default;

  void* fortran = nullptr;
  void* cblas = nullptr;
};

// What one library has for one of our routines. Any of it may be null.
struct ForeignFunctions {
  bool operator==(const ForeignFunctions&) const = default;

  void* routine = nullptr;
  ForeignGemm sgemm;
  ForeignGemm dgemm;
  void* xerbla = nullptr;
  void* cblas_xerbla = nullptr;
};

// It is never destroyed, though its library may be unloaded with the callers that need it.
struct NextBlas {
  // Tested at the first use, with a GEMM of two terms.
  Width width();

  const std::string path;
  const ForeignFunctions functions;
  std::atomic<Width> known_width = Width::untested;
  std::atomic<bool> must_be_kept = false;  // A caller uses it without depending on it.
  std::atomic<bool> was_called = false;
};

// The reference CBLAS calls the Fortran routines, and so comes back to us. Such a call has been placed
// already.
class InNextBlas {
 public:
  InNextBlas();
  ~InNextBlas();
  InNextBlas(const InNextBlas&) = delete;
  InNextBlas& operator=(const InNextBlas&) = delete;

  static bool is_now();

 private:
  bool was_;
};

// Calls the program's cblas_xerbla or xerbla of this naming, or else those of its BLAS, or else prints.
// `place` is CBLAS's.
void report_bad_argument(const char* routine, const Naming& naming, int place, const ForeignFunctions& blas);

}  // namespace anygemm::blas
