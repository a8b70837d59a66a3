#include "backend/blas/arguments.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <utility>

namespace anygemm::blas {
namespace {

// The place of the first argument that does not pass, or 0.
int first_bad(std::initializer_list<std::pair<int, bool>> checks) {
  for (const auto& [place, passes] : checks) {
    if (!passes) return place;
  }
  return 0;
}

bool is_layout(int layout) { return layout == kRowMajor || layout == kColumnMajor; }
bool is_form(int form) { return form >= kAsStored && form <= kConjugated; }
bool is_triangle(int triangle) { return triangle == kUpper || triangle == kLower; }

bool has_contiguous_columns(int layout, int form) { return (layout == kColumnMajor) == (form == kAsStored); }

// Whether a leading dimension suits a matrix that has these sides once `form` is applied.
bool holds(int leading, int layout, int form, int rows, int columns) {
  return leading >= std::max(has_contiguous_columns(layout, form) ? rows : columns, 1);
}

// A conversion would lose a subnormal where the program has told the CPU to flush them.
double real_at(const void* scalars, Type type, size_t index) {
  if (is_double(type)) return static_cast<const double*>(scalars)[index];
  const float* value = static_cast<const float*>(scalars) + index;
  uint32_t bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  if ((bits & 0x7f800000U) != 0) return *value;
  return (bits & 0x7fffffU) * (bits >> 31U != 0 ? -0x1p-149 : 0x1p-149);
}

std::complex<double> scalar(const void* value, Type type) {
  return {real_at(value, type, 0), is_complex(type) ? real_at(value, type, 1) : 0};
}

std::byte* bytes_at(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

View matrix(int64_t element_bytes, const void* data, int leading, int layout, int form = kAsStored) {
  const View view{bytes_at(data), element_bytes, 1, leading, 0, form == kConjugated};
  return has_contiguous_columns(layout, form) ? view : view.transposed();
}

// With a negative increment, `data` is where the last element lies.
View column(Type type, const void* data, int length, int increment) {
  const View view{bytes_at(data), output_bytes(type), increment};
  return increment < 0 && length > 0 ? view.from(1 - length, 0) : view;
}

Triangle triangle_of(int triangle) { return triangle == kUpper ? Triangle::upper : Triangle::lower; }

Call with_contiguous_columns(Call call, int layout) {
  if (layout == kColumnMajor) return call;
  std::swap(call.m, call.n);
  std::swap(call.a, call.b);
  for (View* view : {&call.a, &call.b, &call.c}) *view = view->transposed();
  if (call.triangle != Triangle::both)
    call.triangle = call.triangle == Triangle::upper ? Triangle::lower : Triangle::upper;
  return call;
}

Call update(Type type, int layout, int m, int n, const void* alpha, const void* x, int incx, const void* y,
            int incy, void* a, int lda, Triangle triangle) {
  return with_contiguous_columns({.type = type,
                                  .form = Form::rank_update,
                                  .m = m,
                                  .n = n,
                                  .k = 1,
                                  .a = column(type, x, m, incx),
                                  .b = column(type, y, n, incy).transposed(),
                                  .c = matrix(output_bytes(type), a, lda, layout),
                                  .alpha = scalar(alpha, type),
                                  .beta = 1,
                                  .triangle = triangle},
                                 layout);
}

}  // namespace

int transpose_named(const char* letter) {
  if (*letter == 'N' || *letter == 'n') return kAsStored;
  if (*letter == 'T' || *letter == 't') return kTransposed;
  return *letter == 'C' || *letter == 'c' ? kConjugated : 0;
}

int triangle_named(const char* letter) {
  if (*letter == 'U' || *letter == 'u') return kUpper;
  return *letter == 'L' || *letter == 'l' ? kLower : 0;
}

Call gemm_call(Type type, int layout, int a_form, int b_form, int m, int n, int k, const void* alpha,
               const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, is_form(a_form)},
                             {3, is_form(b_form)},
                             {4, m >= 0},
                             {5, n >= 0},
                             {6, k >= 0},
                             {9, holds(lda, layout, a_form, m, k)},
                             {11, holds(ldb, layout, b_form, k, n)},
                             {14, holds(ldc, layout, kAsStored, m, n)}});
  if (bad != 0) return {bad};
  return with_contiguous_columns({.type = type,
                                  .m = m,
                                  .n = n,
                                  .k = k,
                                  .a = matrix(input_bytes(type), a, lda, layout, a_form),
                                  .b = matrix(input_bytes(type), b, ldb, layout, b_form),
                                  .c = matrix(output_bytes(type), c, ldc, layout),
                                  .alpha = scalar(alpha, type),
                                  .beta = scalar(beta, type)},
                                 layout);
}

Call batched(Call call, int layout, const BatchStrides& strides, int64_t batches) {
  call.batches = batches;
  call.a.batch_stride = layout == kColumnMajor ? strides.a : strides.b;
  call.b.batch_stride = layout == kColumnMajor ? strides.b : strides.a;
  call.c.batch_stride = strides.c;
  return call;
}

bool has_outputs_apart(const Call& call) {
  if (call.is_empty() || call.batches == 1) return true;
  const int64_t stride = call.c.batch_stride;
  return stride >= (call.n - 1) * call.c.column_stride + call.m ||
         (stride >= call.m && (call.batches - 1) * stride + call.m <= call.c.column_stride);
}

Call batch_call(Type type, int layout, int a_form, int b_form, int m, int n, int k, const void* alpha,
                const void* a, int lda, int a_stride, const void* b, int ldb, int b_stride, const void* beta,
                void* c, int ldc, int c_stride, int batches) {
  Call call = gemm_call(type, layout, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  const int bad = call.bad_argument;
  if (bad != 0 && bad <= 9) return call;
  call = batched(call, layout, {a_stride, b_stride, c_stride}, batches);
  // The strides move ldb and ldc along the list.
  call.bad_argument = first_bad({{10, a_stride >= 0},
                                 {12, bad != 11},
                                 {13, b_stride >= 0},
                                 {16, bad != 14},
                                 {17, c_stride >= 0 && (batches < 0 || has_outputs_apart(call))},
                                 {18, batches >= 0}});
  return call;
}

Call gemv_call(Type type, int layout, int a_form, int m, int n, const void* alpha, const void* a, int lda,
               const void* x, int incx, const void* beta, void* y, int incy) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, is_form(a_form)},
                             {3, m >= 0},
                             {4, n >= 0},
                             {7, holds(lda, layout, kAsStored, m, n)},
                             {9, incx != 0},
                             {12, incy != 0}});
  if (bad != 0) return {bad};
  if (a_form != kAsStored) std::swap(m, n);
  // Unlike gemm, it does not scale its output when there is nothing to sum.
  return {.type = type,
          .form = Form::matrix_by_vector,
          .m = n == 0 ? 0 : m,
          .n = 1,
          .k = n,
          .a = matrix(input_bytes(type), a, lda, layout, a_form),
          .b = column(type, x, n, incx),
          .c = column(type, y, m, incy),
          .alpha = scalar(alpha, type),
          .beta = scalar(beta, type)};
}

Call ger_call(Type type, int layout, int m, int n, const void* alpha, const void* x, int incx, const void* y,
              int incy, void* a, int lda) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, m >= 0},
                             {3, n >= 0},
                             {6, incx != 0},
                             {8, incy != 0},
                             {10, holds(lda, layout, kAsStored, m, n)}});
  if (bad != 0) return {bad};
  return update(type, layout, m, n, alpha, x, incx, y, incy, a, lda, Triangle::both);
}

Call syr_call(Type type, int layout, int triangle, int n, const void* alpha, const void* x, int incx, void* a,
              int lda) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, is_triangle(triangle)},
                             {3, n >= 0},
                             {6, incx != 0},
                             {8, lda >= std::max(n, 1)}});
  if (bad != 0) return {bad};
  return update(type, layout, n, n, alpha, x, incx, x, incx, a, lda, triangle_of(triangle));
}

Call syr2_call(Type type, int layout, int triangle, int n, const void* alpha, const void* x, int incx,
               const void* y, int incy, void* a, int lda) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, is_triangle(triangle)},
                             {3, n >= 0},
                             {6, incx != 0},
                             {8, incy != 0},
                             {10, lda >= std::max(n, 1)}});
  if (bad != 0) return {bad};
  Call call = update(type, layout, n, n, alpha, x, incx, y, incy, a, lda, triangle_of(triangle));
  call.adds_mirror = true;
  return call;
}

Call syrk_call(Type type, int layout, int triangle, int form, int n, int k, const void* alpha, const void* a,
               int lda, const void* beta, void* c, int ldc) {
  Call call = syr2k_call(type, layout, triangle, form, n, k, alpha, a, lda, a, lda, beta, c, ldc);
  call.adds_mirror = false;
  if (call.bad_argument == 13) call.bad_argument = 11;  // No B comes before ldc.
  return call;
}

Call syr2k_call(Type type, int layout, int triangle, int form, int n, int k, const void* alpha, const void* a,
                int lda, const void* b, int ldb, const void* beta, void* c, int ldc) {
  const int bad = first_bad({{1, is_layout(layout)},
                             {2, is_triangle(triangle)},
                             {3, is_form(form)},
                             {4, n >= 0},
                             {5, k >= 0},
                             {8, holds(lda, layout, form, n, k)},
                             {10, holds(ldb, layout, form, n, k)},
                             {13, ldc >= std::max(n, 1)}});
  if (bad != 0) return {bad};
  return with_contiguous_columns({.type = type,
                                  .m = n,
                                  .n = n,
                                  .k = k,
                                  .a = matrix(input_bytes(type), a, lda, layout, form),
                                  .b = matrix(input_bytes(type), b, ldb, layout, form).transposed(),
                                  .c = matrix(output_bytes(type), c, ldc, layout),
                                  .alpha = scalar(alpha, type),
                                  .beta = scalar(beta, type),
                                  .triangle = triangle_of(triangle),
                                  .adds_mirror = true},
                                 layout);
}

}  // namespace anygemm::blas
