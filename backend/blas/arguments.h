// Checks each routine's arguments as the reference BLAS does, and turns them into a Call. They come in
// CBLAS's order and with its constants. Scalars are pointers to the type of matrix C.
#pragma once

#include "backend/blas/call.h"

namespace anygemm::blas {

inline constexpr int kRowMajor = 101;
inline constexpr int kColumnMajor = 102;
inline constexpr int kAsStored = 111;
inline constexpr int kTransposed = 112;
inline constexpr int kConjugated = 113;
inline constexpr int kUpper = 121;
inline constexpr int kLower = 122;

// These convert Fortran's letters. Any other letter gives a number that is refused.
int transpose_named(const char* letter);
int triangle_named(const char* letter);

Call gemm_call(Type type, int layout, int a_form, int b_form, int m, int n, int k, const void* alpha,
               const void* a, int lda, const void* b, int ldb, const void* beta, void* c, int ldc);
Call batch_call(Type type, int layout, int a_form, int b_form, int m, int n, int k, const void* alpha,
                const void* a, int lda, int a_stride, const void* b, int ldb, int b_stride, const void* beta,
                void* c, int ldc, int c_stride, int batches);
Call gemv_call(Type type, int layout, int a_form, int m, int n, const void* alpha, const void* a, int lda,
               const void* x, int incx, const void* beta, void* y, int incy);
Call ger_call(Type type, int layout, int m, int n, const void* alpha, const void* x, int incx, const void* y,
              int incy, void* a, int lda);
Call syr_call(Type type, int layout, int triangle, int n, const void* alpha, const void* x, int incx, void* a,
              int lda);
Call syr2_call(Type type, int layout, int triangle, int n, const void* alpha, const void* x, int incx,
               const void* y, int incy, void* a, int lda);
Call syrk_call(Type type, int layout, int triangle, int form, int n, int k, const void* alpha, const void* a,
               int lda, const void* beta, void* c, int ldc);
Call syr2k_call(Type type, int layout, int triangle, int form, int n, int k, const void* alpha, const void* a,
                int lda, const void* b, int ldb, const void* beta, void* c, int ldc);

// They count elements, and A and B are the caller's.
struct BatchStrides {
  bool operator==(const BatchStrides&) const = default;

  int a = 0;
  int b = 0;
  int c = 0;
};

// Makes a batch of what gemm_call returned.
Call batched(Call call, int layout, const BatchStrides& strides, int64_t batches);
// Whether the outputs follow one another, or interleave within the leading dimension.
bool has_outputs_apart(const Call& call);

}  // namespace anygemm::blas
