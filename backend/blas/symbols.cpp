// The exported functions, and their thunks.
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "backend/blas/arguments.h"
#include "backend/blas/integer_reader.h"
#include "backend/blas/pointer_batch.h"
#include "backend/blas/routine.h"

namespace anygemm::blas {
namespace {

using Letter = const char*;
using Integers = const IntegerArray*;
using Input = const void*;
using Output = void*;

void visit_parts(const Call& call, const PartVisitor& visit) { visit(call); }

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
  using Describe = void(IntegerReader, const PartVisitor&, Arguments...);

  explicit HeldCall(Describe* describe, Arguments... arguments)
      : describe_(describe), arguments_(arguments...) {}

  void read(Width width, const PartVisitor& visit) const override {
    std::apply([&](Arguments... arguments) { describe_({width}, visit, arguments...); }, arguments_);
  }
  [[nodiscard]] bool has_integer_arrays() const override {
    return (std::is_same_v<Arguments, Integers> || ...);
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
                                          void (*describe)(IntegerReader, const PartVisitor&, Arguments...),
                                          Arguments... arguments) {
  serve(routine, thunk, return_address, HeldCall<kLetters, Arguments...>(describe, arguments...));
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

// Only the first group can be read without knowing the width. More count as too large for the shortcut,
// unless it is open to calls of any size.
double flops_of_groups(Type type, Integers m, Integers n, Integers k, Word group_count, Integers sizes) {
  if (low_half(group_count) != 1) return std::numeric_limits<double>::max();
  return flops_of_term(type) * low_half(m) * low_half(n) * low_half(k) * low_half(sizes);
}

}  // namespace

#define UNWRAP(...) __VA_ARGS__

#define SYMBOL(scheme, prefix, suffix, name, ...) EXPORT(prefix##name##suffix, scheme, name, __VA_ARGS__)
#define EXPORT(symbol, scheme, name, letters, flops, parameters, names)                         \
  static constinit Routine routine_##symbol{#symbol, kNamings[scheme], pool_##name};            \
  extern "C" [[gnu::visibility("default")]] void symbol parameters {                            \
    const void* caller = __builtin_return_address(0);                                           \
    const UsualCaller& usual = routine_##symbol.usual_caller;                                   \
    if (!usual.contains(caller) || !takes_shortcut<letters>(*usual.thunk, flops, UNWRAP names)) \
      examine<letters>(routine_##symbol, nullptr, caller, describe_##name, UNWRAP names);       \
  }

// `call` is an expression for the Call or the PointerBatch, in terms of the parameters and of `read`.
#define ROUTINE(name, letters, flops, parameters, names, call)                                           \
  static void describe_##name(IntegerReader read, const PartVisitor& visit, UNWRAP parameters) {         \
    visit_parts(call, visit);                                                                            \
  }                                                                                                      \
  static void* address_at_##name(size_t index);                                                          \
  static constinit ThunkPool pool_##name{address_at_##name};                                             \
  template <size_t kThunk>                                                                               \
  static void enter_##name parameters {                                                                  \
    Thunk& thunk = pool_##name.thunks[kThunk];                                                           \
    if (!takes_shortcut<letters>(thunk, flops, UNWRAP names))                                            \
      examine<letters>(*thunk.routine, &thunk, nullptr, describe_##name, UNWRAP names);                  \
  }                                                                                                      \
  template <size_t... kThunks>                                                                           \
  static auto thunks_of_##name(std::index_sequence<kThunks...>) {                                        \
    return std::array{enter_##name<kThunks>...};                                                         \
  }                                                                                                      \
  static void* address_at_##name(size_t index) {                                                         \
    return reinterpret_cast<void*>(thunks_of_##name(std::make_index_sequence<kThunkCount>()).at(index)); \
  }                                                                                                      \
  FOR_EACH_NAMING(SYMBOL, name, letters, flops, parameters, names)

#define STRIDED_BATCH(name, type, Scalar)                                                                   \
  ROUTINE(name, 0, flops_of_term(type) * low_half(m) * low_half(n) * low_half(k) * low_half(batches),       \
          (int layout, int a_form, int b_form, Word m, Word n, Word k, Scalar alpha, Input a, Word lda,     \
           Word a_stride, Input b, Word ldb, Word b_stride, Scalar beta, Output c, Word ldc, Word c_stride, \
           Word batches),                                                                                   \
          (layout, a_form, b_form, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc,        \
           c_stride, batches),                                                                              \
          batch_call(type, layout, a_form, b_form, read(m), read(n), read(k), pointer_to(alpha), a,         \
                     read(lda), read(a_stride), b, read(ldb), read(b_stride), pointer_to(beta), c,          \
                     read(ldc), read(c_stride), read(batches)))

#define POINTER_BATCH(name, type)                                                                         \
  ROUTINE(name, 0, flops_of_groups(type, m, n, k, group_count, sizes),                                    \
          (int layout, const int* a_forms, const int* b_forms, Integers m, Integers n, Integers k,        \
           Input alphas, const Input* a, Integers lda, const Input* b, Integers ldb, Input betas,         \
           const Output* c, Integers ldc, Word group_count, Integers sizes),                              \
          (layout, a_forms, b_forms, m, n, k, alphas, a, lda, b, ldb, betas, c, ldc, group_count, sizes), \
          (PointerBatch{type, read, layout, a_forms, b_forms, m, n, k, alphas, a, lda, b, ldb, betas, c,  \
                        ldc, read(group_count), sizes}))

#define CBLAS_GEMM(name, type, Scalar)                                                                  \
  ROUTINE(name, 0, flops_of_term(type) * low_half(m) * low_half(n) * low_half(k),                       \
          (int layout, int a_form, int b_form, Word m, Word n, Word k, Scalar alpha, Input a, Word lda, \
           Input b, Word ldb, Scalar beta, Output c, Word ldc),                                         \
          (layout, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                       \
          gemm_call(type, layout, a_form, b_form, read(m), read(n), read(k), pointer_to(alpha), a,      \
                    read(lda), b, read(ldb), pointer_to(beta), c, read(ldc)))

#define GEMM(letter, type, Scalar)                                                                           \
  CBLAS_GEMM(cblas_##letter##gemm, type, Scalar)                                                             \
  STRIDED_BATCH(cblas_##letter##gemm_batch_strided, type, Scalar)                                            \
  POINTER_BATCH(cblas_##letter##gemm_batch, type)                                                            \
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

#define ALL_ROUTINES                  \
  REAL_ROUTINES(s, Type::f32, float)  \
  REAL_ROUTINES(d, Type::f64, double) \
  GEMM(c, Type::c32, Input)           \
  GEMM(z, Type::c64, Input)           \
  CBLAS_GEMM(cblas_sbgemm, Type::bf16, float)

ALL_ROUTINES

#undef ROUTINE
#define LISTED(scheme, prefix, suffix, name) &routine_##prefix##name##suffix,
#define ROUTINE(name, ...) FOR_EACH_NAMING(LISTED, name)

std::span<Routine* const> all_routines() {
  static constexpr std::array kRoutines{ALL_ROUTINES};
  static_assert(kRoutines.size() <= kMostRoutines);
  return kRoutines;
}

}  // namespace anygemm::blas
