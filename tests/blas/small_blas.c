/* A BLAS of two routines, for column-major matrices that are not transposed. Its integers are of the type
 * INTEGER, and it prints NAME for each call but those with one row, which test its width. */
#include <stdio.h>

static void multiply(INTEGER m, INTEGER n, INTEGER k, const double* a, INTEGER lda, const double* b,
                     INTEGER b_step, INTEGER ldb, double* c, INTEGER ldc) {
  if (m != 1) puts(NAME);
  for (INTEGER column = 0; column < n; ++column) {
    for (INTEGER row = 0; row < m; ++row) {
      double sum = 0;
      for (INTEGER i = 0; i < k; ++i) sum += a[row + i * lda] * b[i * b_step + column * ldb];
      c[row + column * ldc] = sum;
    }
  }
}

void dgemm_(const char* a_form, const char* b_form, const INTEGER* m, const INTEGER* n, const INTEGER* k,
            const double* alpha, const double* a, const INTEGER* lda, const double* b, const INTEGER* ldb,
            const double* beta, double* c, const INTEGER* ldc) {
  if (*a_form == 'N' && *b_form == 'N' && *alpha == 1 && *beta == 0)
    multiply(*m, *n, *k, a, *lda, b, 1, *ldb, c, *ldc);
}

void cblas_dgemv(int layout, int form, INTEGER m, INTEGER n, double alpha, const double* a, INTEGER lda,
                 const double* x, INTEGER incx, double beta, double* y, INTEGER incy) {
  if (layout == 102 && form == 111 && alpha == 1 && beta == 0 && incy == 1)
    multiply(m, 1, n, a, lda, incx < 0 ? x + (1 - n) * incx : x, incx, 0, y, m);
}
