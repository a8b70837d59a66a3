// The exported functions, and their thunks.
//
// Callers use integers of 32 or 64 bits under the same names. Fortran's come by pointer. CBLAS's fill a
// register or a stack slot of 64 bits at either width, so they are taken whole, with whatever lies in their
// high halves. Either way a call can be passed on without knowing its width.
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "backend/blas/arguments.h"
#include "backend/blas/routine.h"

namespace anygemm::blas {
namespace {

using Letter = const char*;
using Word = int64_t;
using Integer = const void*;
using Input = const void*;
using Output = void*;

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
  [[nodiscard]] bool fits(auto integer) const {
    return width != Width::ilp64 || value_of<int64_t>(integer) == low_half(integer);
  }

  Width width;
};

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
class HeldCall final : public RawCall {
 public:
  using Describe = Call(IntegerReader, Arguments...);

  explicit HeldCall(Describe* describe, Arguments... arguments)
      : describe_(describe), arguments_(arguments...) {}

  [[nodiscard]] Call read(Width width) const override {
    return std::apply([&](Arguments... arguments) { return describe_({width}, arguments...); }, arguments_);
  }
  void forward(void* function) const override {
    std::apply([&](Arguments... arguments) { pass_on<kLetters>(function, arguments...); }, arguments_);
  }

 private:
  Describe* describe_;
  std::tuple<Arguments...> arguments_;
};

template <int kLetters, typename... Arguments>
[[gnu::noinline, gnu::cold]] void examine(Routine& routine, Thunk* thunk, const void* return_address,
                                          double flops, Call (*describe)(IntegerReader, Arguments...),
                                          Arguments... arguments) {
  serve(routine, thunk, return_address, flops, HeldCall<kLetters, Arguments...>(describe, arguments...));
}

// A small GEMM takes some tens of nanoseconds, so its way through is one comparison and one call.
template <int kLetters, typename... Arguments>
[[gnu::always_inline]] inline bool takes_shortcut(const Thunk& thunk, double flops, Arguments... arguments) {
  if (flops >= thunk.shortcut_below.load(std::memory_order_acquire)) return false;
  pass_on<kLetters>(thunk.function.load(std::memory_order_relaxed), arguments...);
  return true;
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

#define UNWRAP(...) __VA_ARGS__

// `call` is an expression for the Call, in terms of the parameters and of `read`.
#define ROUTINE(name, letters, flops, parameters, names, call)                                           \
  static Call describe_##name(IntegerReader read, UNWRAP parameters) { return call; }                    \
  static void* address_at_##name(size_t index);                                                          \
  static constinit Routine routine_##name{#name, address_at_##name};                                     \
  template <size_t kThunk>                                                                               \
  static void enter_##name parameters {                                                                  \
    Thunk& thunk = routine_##name.thunks[kThunk];                                                        \
    if (!takes_shortcut<letters>(thunk, flops, UNWRAP names))                                            \
      examine<letters>(routine_##name, &thunk, nullptr, flops, describe_##name, UNWRAP names);           \
  }                                                                                                      \
  template <size_t... kThunks>                                                                           \
  static auto thunks_of_##name(std::index_sequence<kThunks...>) {                                        \
    return std::array{enter_##name<kThunks>...};                                                         \
  }                                                                                                      \
  static void* address_at_##name(size_t index) {                                                         \
    return reinterpret_cast<void*>(thunks_of_##name(std::make_index_sequence<kThunkCount>()).at(index)); \
  }                                                                                                      \
  extern "C" [[gnu::visibility("default")]] void name parameters {                                       \
    const void* caller = __builtin_return_address(0);                                                    \
    const UsualCaller& usual = routine_##name.usual_caller;                                              \
    if (!usual.contains(caller) || !takes_shortcut<letters>(*usual.thunk, flops, UNWRAP names))          \
      examine<letters>(routine_##name, nullptr, caller, flops, describe_##name, UNWRAP names);           \
  }

#define CBLAS_GEMM(name, type, Scalar)                                                                  \
  ROUTINE(name, 0, flops_of_term(type) * low_half(m) * low_half(n) * low_half(k),                       \
          (int layout, int a_form, int b_form, Word m, Word n, Word k, Scalar alpha, Input a, Word lda, \
           Input b, Word ldb, Scalar beta, Output c, Word ldc),                                         \
          (layout, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                       \
          gemm_call(type, layout, a_form, b_form, read(m), read(n), read(k), pointer_to(alpha), a,      \
                    read(lda), b, read(ldb), pointer_to(beta), c, read(ldc)))

#define GEMM(letter, type, Scalar)                                                                           \
  CBLAS_GEMM(cblas_##letter##gemm, type, Scalar)                                                             \
  ROUTINE(letter##gemm_, 2, flops_of_term(type) * low_half(m) * low_half(n) * low_half(k),                   \
          (Letter a_form, Letter b_form, Integer m, Integer n, Integer k, Input alpha, Input a, Integer lda, \
           Input b, Integer ldb, Input beta, Output c, Integer ldc),                                         \
          (a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                                    \
          gemm_call(type, kColumnMajor, transpose_named(a_form), transpose_named(b_form), read(m), read(n),  \
                    read(k), alpha, a, read(lda), b, read(ldb), beta, c, read(ldc)))

#define GEMV(letter, type, Scalar)                                                                       \
  ROUTINE(cblas_##letter##gemv, 0, 2.0 * low_half(m) * low_half(n),                                      \
          (int layout, int form, Word m, Word n, Scalar alpha, Input a, Word lda, Input x, Word incx,    \
           Scalar beta, Output y, Word incy),                                                            \
          (layout, form, m, n, alpha, a, lda, x, incx, beta, y, incy),                                   \
          gemv_call(type, layout, form, read(m), read(n), &alpha, a, read(lda), x, read.increment(incx), \
                    &beta, y, read.increment(incy)))                                                     \
  ROUTINE(letter##gemv_, 1, 2.0 * low_half(m) * low_half(n),                                             \
          (Letter form, Integer m, Integer n, Input alpha, Input a, Integer lda, Input x, Integer incx,  \
           Input beta, Output y, Integer incy),                                                          \
          (form, m, n, alpha, a, lda, x, incx, beta, y, incy),                                           \
          gemv_call(type, kColumnMajor, transpose_named(form), read(m), read(n), alpha, a, read(lda), x, \
                    read.increment(incx), beta, y, read.increment(incy)))

#define GER(letter, type, Scalar)                                                                            \
  ROUTINE(cblas_##letter##ger, 0, 2.0 * low_half(m) * low_half(n),                                           \
          (int layout, Word m, Word n, Scalar alpha, Input x, Word incx, Input y, Word incy, Output a,       \
           Word lda),                                                                                        \
          (layout, m, n, alpha, x, incx, y, incy, a, lda),                                                   \
          ger_call(type, layout, read(m), read(n), &alpha, x, read.increment(incx), y, read.increment(incy), \
                   a, read(lda)))                                                                            \
  ROUTINE(letter##ger_, 0, 2.0 * low_half(m) * low_half(n),                                                  \
          (Integer m, Integer n, Input alpha, Input x, Integer incx, Input y, Integer incy, Output a,        \
           Integer lda),                                                                                     \
          (m, n, alpha, x, incx, y, incy, a, lda),                                                           \
          ger_call(type, kColumnMajor, read(m), read(n), alpha, x, read.increment(incx), y,                  \
                   read.increment(incy), a, read(lda)))

#define SYR(letter, type, Scalar)                                                                            \
  ROUTINE(cblas_##letter##syr, 0, 1.0 * low_half(n) * low_half(n),                                           \
          (int layout, int triangle, Word n, Scalar alpha, Input x, Word incx, Output a, Word lda),          \
          (layout, triangle, n, alpha, x, incx, a, lda),                                                     \
          syr_call(type, layout, triangle, read(n), &alpha, x, read.increment(incx), a, read(lda)))          \
  ROUTINE(letter##syr_, 1, 1.0 * low_half(n) * low_half(n),                                                  \
          (Letter triangle, Integer n, Input alpha, Input x, Integer incx, Output a, Integer lda),           \
          (triangle, n, alpha, x, incx, a, lda),                                                             \
          syr_call(type, kColumnMajor, triangle_named(triangle), read(n), alpha, x, read.increment(incx), a, \
                   read(lda)))

#define SYR2(letter, type, Scalar)                                                                           \
  ROUTINE(cblas_##letter##syr2, 0, 2.0 * low_half(n) * low_half(n),                                          \
          (int layout, int triangle, Word n, Scalar alpha, Input x, Word incx, Input y, Word incy, Output a, \
           Word lda),                                                                                        \
          (layout, triangle, n, alpha, x, incx, y, incy, a, lda),                                            \
          syr2_call(type, layout, triangle, read(n), &alpha, x, read.increment(incx), y,                     \
                    read.increment(incy), a, read(lda)))                                                     \
  ROUTINE(letter##syr2_, 1, 2.0 * low_half(n) * low_half(n),                                                 \
          (Letter triangle, Integer n, Input alpha, Input x, Integer incx, Input y, Integer incy, Output a,  \
           Integer lda),                                                                                     \
          (triangle, n, alpha, x, incx, y, incy, a, lda),                                                    \
          syr2_call(type, kColumnMajor, triangle_named(triangle), read(n), alpha, x, read.increment(incx),   \
                    y, read.increment(incy), a, read(lda)))

#define SYRK(letter, type, Scalar)                                                                          \
  ROUTINE(                                                                                                  \
      cblas_##letter##syrk, 0, 1.0 * low_half(n) * low_half(n) * low_half(k),                               \
      (int layout, int triangle, int form, Word n, Word k, Scalar alpha, Input a, Word lda, Scalar beta,    \
       Output c, Word ldc),                                                                                 \
      (layout, triangle, form, n, k, alpha, a, lda, beta, c, ldc),                                          \
      syrk_call(type, layout, triangle, form, read(n), read(k), &alpha, a, read(lda), &beta, c, read(ldc))) \
  ROUTINE(letter##syrk_, 2, 1.0 * low_half(n) * low_half(n) * low_half(k),                                  \
          (Letter triangle, Letter form, Integer n, Integer k, Input alpha, Input a, Integer lda,           \
           Input beta, Output c, Integer ldc),                                                              \
          (triangle, form, n, k, alpha, a, lda, beta, c, ldc),                                              \
          syrk_call(type, kColumnMajor, triangle_named(triangle), transpose_named(form), read(n), read(k),  \
                    alpha, a, read(lda), beta, c, read(ldc)))

#define SYR2K(letter, type, Scalar)                                                                         \
  ROUTINE(cblas_##letter##syr2k, 0, 2.0 * low_half(n) * low_half(n) * low_half(k),                          \
          (int layout, int triangle, int form, Word n, Word k, Scalar alpha, Input a, Word lda, Input b,    \
           Word ldb, Scalar beta, Output c, Word ldc),                                                      \
          (layout, triangle, form, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                              \
          syr2k_call(type, layout, triangle, form, read(n), read(k), &alpha, a, read(lda), b, read(ldb),    \
                     &beta, c, read(ldc)))                                                                  \
  ROUTINE(letter##syr2k_, 2, 2.0 * low_half(n) * low_half(n) * low_half(k),                                 \
          (Letter triangle, Letter form, Integer n, Integer k, Input alpha, Input a, Integer lda, Input b,  \
           Integer ldb, Input beta, Output c, Integer ldc),                                                 \
          (triangle, form, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                                      \
          syr2k_call(type, kColumnMajor, triangle_named(triangle), transpose_named(form), read(n), read(k), \
                     alpha, a, read(lda), b, read(ldb), beta, c, read(ldc)))

#define REAL_ROUTINES(letter, type, Scalar) \
  GEMM(letter, type, Scalar)                \
  GEMV(letter, type, Scalar)                \
  GER(letter, type, Scalar)                 \
  SYR(letter, type, Scalar)                 \
  SYR2(letter, type, Scalar)                \
  SYRK(letter, type, Scalar)                \
  SYR2K(letter, type, Scalar)

#define ALL_ROUTINES                                                                                         \
  REAL_ROUTINES(s, Type::f32, float)                                                                         \
  REAL_ROUTINES(d, Type::f64, double)                                                                        \
  GEMM(c, Type::c32, Input)                                                                                  \
  GEMM(z, Type::c64, Input)                                                                                  \
  CBLAS_GEMM(cblas_sbgemm, Type::bf16, float)                                                                \
  ROUTINE(                                                                                                   \
      cblas_sgemm_batch_strided, 0, 2.0 * low_half(m) * low_half(n) * low_half(k) * low_half(batches),       \
      (int layout, int a_form, int b_form, Word m, Word n, Word k, float alpha, Input a, Word lda,           \
       Word a_stride, Input b, Word ldb, Word b_stride, float beta, Output c, Word ldc, Word c_stride,       \
       Word batches),                                                                                        \
      (layout, a_form, b_form, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride,   \
       batches),                                                                                             \
      batch_call(layout, a_form, b_form, read(m), read(n), read(k), &alpha, a, read(lda), read(a_stride), b, \
                 read(ldb), read(b_stride), &beta, c, read(ldc), read(c_stride), read(batches)))

ALL_ROUTINES

#undef ROUTINE
#define ROUTINE(name, ...) &routine_##name,

std::span<Routine* const> all_routines() {
  static constexpr std::array kRoutines{ALL_ROUTINES};
  return kRoutines;
}

}  // namespace anygemm::blas
