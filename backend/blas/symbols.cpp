// The exported functions. Integers have 32 bits.
#include <type_traits>

#include "backend/blas/arguments.h"
#include "backend/blas/routine.h"

namespace anygemm::blas {
namespace {

// Fortran passes the length of each string after the other arguments. Callers in C often leave them out, so
// they are not taken from the caller.
template <int kLetters, typename... Arguments>
[[gnu::always_inline]] inline void pass_on(void* function, Arguments... arguments) {
  if constexpr (kLetters == 0) {
    reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
  } else {
    pass_on<kLetters - 1>(function, arguments..., size_t{1});
  }
}

template <int kLetters, typename... Arguments>
[[gnu::noinline, gnu::cold]] void examine(Routine& routine, double flops, Call (*describe)(Arguments...),
                                          Arguments... arguments) {
  const auto forward = [&](void* function) { pass_on<kLetters>(function, arguments...); };
  const auto relay = [](const void* closure, void* function) {
    (*static_cast<decltype(forward)*>(closure))(function);
  };
  serve(routine, flops, describe(arguments...), {relay, &forward});
}

// A small product takes some tens of nanoseconds, so its way through is one comparison and one call.
template <int kLetters, typename... Arguments>
[[gnu::always_inline]] inline void enter(Routine& routine, double flops, Call (*describe)(Arguments...),
                                         Arguments... arguments) {
  if (flops < routine.shortcut_below.load(std::memory_order_acquire)) {
    pass_on<kLetters>(routine.next.address.load(std::memory_order_relaxed), arguments...);
  } else {
    examine<kLetters>(routine, flops, describe, arguments...);
  }
}

// CBLAS passes real scalars by value, and complex ones by pointer.
template <typename Scalar>
const void* pointer_to(const Scalar& scalar) {
  if constexpr (std::is_pointer_v<Scalar>) {
    return scalar;
  } else {
    return &scalar;
  }
}

constexpr double flops_of_term(Type type) { return is_complex(type) ? 8 : 2; }

}  // namespace
}  // namespace anygemm::blas

using namespace anygemm::blas;
using Letter = const char*;
using Integer = const int*;
using Input = const void*;
using Output = void*;

#define UNWRAP(...) __VA_ARGS__

// `call` is an expression for the Call, in terms of the parameters.
#define ROUTINE(name, letters, flops, parameters, names, call)     \
  static Call describe_##name parameters { return call; }          \
  extern "C" [[gnu::visibility("default")]] void name parameters { \
    static constinit Routine routine(#name);                       \
    enter<letters>(routine, flops, describe_##name, UNWRAP names); \
  }

#define CBLAS_GEMM(name, type, Scalar)                                                                       \
  ROUTINE(name, 0, flops_of_term(type) * m * n * k,                                                          \
          (int layout, int a_form, int b_form, int m, int n, int k, Scalar alpha, Input a, int lda, Input b, \
           int ldb, Scalar beta, Output c, int ldc),                                                         \
          (layout, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                            \
          gemm_call(type, layout, a_form, b_form, m, n, k, pointer_to(alpha), a, lda, b, ldb,                \
                    pointer_to(beta), c, ldc))

#define GEMM(letter, type, Scalar)                                                                           \
  CBLAS_GEMM(cblas_##letter##gemm, type, Scalar)                                                             \
  ROUTINE(letter##gemm_, 2, flops_of_term(type) * (*m) * (*n) * (*k),                                        \
          (Letter a_form, Letter b_form, Integer m, Integer n, Integer k, Input alpha, Input a, Integer lda, \
           Input b, Integer ldb, Input beta, Output c, Integer ldc),                                         \
          (a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                                    \
          gemm_call(type, kColumnMajor, transpose_named(a_form), transpose_named(b_form), *m, *n, *k, alpha, \
                    a, *lda, b, *ldb, beta, c, *ldc))

#define GEMV(letter, type, Scalar)                                                                        \
  ROUTINE(cblas_##letter##gemv, 0, 2.0 * m * n,                                                           \
          (int layout, int form, int m, int n, Scalar alpha, Input a, int lda, Input x, int incx,         \
           Scalar beta, Output y, int incy),                                                              \
          (layout, form, m, n, alpha, a, lda, x, incx, beta, y, incy),                                    \
          gemv_call(type, layout, form, m, n, &alpha, a, lda, x, incx, &beta, y, incy))                   \
  ROUTINE(letter##gemv_, 1, 2.0 * (*m) * (*n),                                                            \
          (Letter form, Integer m, Integer n, Input alpha, Input a, Integer lda, Input x, Integer incx,   \
           Input beta, Output y, Integer incy),                                                           \
          (form, m, n, alpha, a, lda, x, incx, beta, y, incy),                                            \
          gemv_call(type, kColumnMajor, transpose_named(form), *m, *n, alpha, a, *lda, x, *incx, beta, y, \
                    *incy))

#define GER(letter, type, Scalar)                                                                            \
  ROUTINE(cblas_##letter##ger, 0, 2.0 * m * n,                                                               \
          (int layout, int m, int n, Scalar alpha, Input x, int incx, Input y, int incy, Output a, int lda), \
          (layout, m, n, alpha, x, incx, y, incy, a, lda),                                                   \
          ger_call(type, layout, m, n, &alpha, x, incx, y, incy, a, lda))                                    \
  ROUTINE(letter##ger_, 0, 2.0 * (*m) * (*n),                                                                \
          (Integer m, Integer n, Input alpha, Input x, Integer incx, Input y, Integer incy, Output a,        \
           Integer lda),                                                                                     \
          (m, n, alpha, x, incx, y, incy, a, lda),                                                           \
          ger_call(type, kColumnMajor, *m, *n, alpha, x, *incx, y, *incy, a, *lda))

#define SYR(letter, type, Scalar)                                                                  \
  ROUTINE(cblas_##letter##syr, 0, 1.0 * n * n,                                                     \
          (int layout, int triangle, int n, Scalar alpha, Input x, int incx, Output a, int lda),   \
          (layout, triangle, n, alpha, x, incx, a, lda),                                           \
          syr_call(type, layout, triangle, n, &alpha, x, incx, a, lda))                            \
  ROUTINE(letter##syr_, 1, 1.0 * (*n) * (*n),                                                      \
          (Letter triangle, Integer n, Input alpha, Input x, Integer incx, Output a, Integer lda), \
          (triangle, n, alpha, x, incx, a, lda),                                                   \
          syr_call(type, kColumnMajor, triangle_named(triangle), *n, alpha, x, *incx, a, *lda))

#define SYR2(letter, type, Scalar)                                                                          \
  ROUTINE(cblas_##letter##syr2, 0, 2.0 * n * n,                                                             \
          (int layout, int triangle, int n, Scalar alpha, Input x, int incx, Input y, int incy, Output a,   \
           int lda),                                                                                        \
          (layout, triangle, n, alpha, x, incx, y, incy, a, lda),                                           \
          syr2_call(type, layout, triangle, n, &alpha, x, incx, y, incy, a, lda))                           \
  ROUTINE(letter##syr2_, 1, 2.0 * (*n) * (*n),                                                              \
          (Letter triangle, Integer n, Input alpha, Input x, Integer incx, Input y, Integer incy, Output a, \
           Integer lda),                                                                                    \
          (triangle, n, alpha, x, incx, y, incy, a, lda),                                                   \
          syr2_call(type, kColumnMajor, triangle_named(triangle), *n, alpha, x, *incx, y, *incy, a, *lda))

#define SYRK(letter, type, Scalar)                                                                         \
  ROUTINE(cblas_##letter##syrk, 0, 1.0 * n * n * k,                                                        \
          (int layout, int triangle, int form, int n, int k, Scalar alpha, Input a, int lda, Scalar beta,  \
           Output c, int ldc),                                                                             \
          (layout, triangle, form, n, k, alpha, a, lda, beta, c, ldc),                                     \
          syrk_call(type, layout, triangle, form, n, k, &alpha, a, lda, &beta, c, ldc))                    \
  ROUTINE(letter##syrk_, 2, 1.0 * (*n) * (*n) * (*k),                                                      \
          (Letter triangle, Letter form, Integer n, Integer k, Input alpha, Input a, Integer lda,          \
           Input beta, Output c, Integer ldc),                                                             \
          (triangle, form, n, k, alpha, a, lda, beta, c, ldc),                                             \
          syrk_call(type, kColumnMajor, triangle_named(triangle), transpose_named(form), *n, *k, alpha, a, \
                    *lda, beta, c, *ldc))

#define SYR2K(letter, type, Scalar)                                                                         \
  ROUTINE(cblas_##letter##syr2k, 0, 2.0 * n * n * k,                                                        \
          (int layout, int triangle, int form, int n, int k, Scalar alpha, Input a, int lda, Input b,       \
           int ldb, Scalar beta, Output c, int ldc),                                                        \
          (layout, triangle, form, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                              \
          syr2k_call(type, layout, triangle, form, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc))            \
  ROUTINE(letter##syr2k_, 2, 2.0 * (*n) * (*n) * (*k),                                                      \
          (Letter triangle, Letter form, Integer n, Integer k, Input alpha, Input a, Integer lda, Input b,  \
           Integer ldb, Input beta, Output c, Integer ldc),                                                 \
          (triangle, form, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                                      \
          syr2k_call(type, kColumnMajor, triangle_named(triangle), transpose_named(form), *n, *k, alpha, a, \
                     *lda, b, *ldb, beta, c, *ldc))

#define REAL_ROUTINES(letter, type, Scalar) \
  GEMM(letter, type, Scalar)                \
  GEMV(letter, type, Scalar)                \
  GER(letter, type, Scalar)                 \
  SYR(letter, type, Scalar)                 \
  SYR2(letter, type, Scalar)                \
  SYRK(letter, type, Scalar)                \
  SYR2K(letter, type, Scalar)

REAL_ROUTINES(s, Type::f32, float)
REAL_ROUTINES(d, Type::f64, double)
GEMM(c, Type::c32, Input)
GEMM(z, Type::c64, Input)
CBLAS_GEMM(cblas_sbgemm, Type::bf16, float)

ROUTINE(cblas_sgemm_batch_strided, 0, 2.0 * m * n * k * batches,
        (int layout, int a_form, int b_form, int m, int n, int k, float alpha, Input a, int lda, int a_stride,
         Input b, int ldb, int b_stride, float beta, Output c, int ldc, int c_stride, int batches),
        (layout, a_form, b_form, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride,
         batches),
        batch_call(layout, a_form, b_form, m, n, k, &alpha, a, lda, a_stride, b, ldb, b_stride, &beta, c, ldc,
                   c_stride, batches))
