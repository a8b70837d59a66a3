/* A module that calls its BLAS with integers of the type INTEGER. Each check returns whether the result is
 * right. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef void Gemm(const char* a_form, const char* b_form, const INTEGER* m, const INTEGER* n,
                  const INTEGER* k, const double* alpha, const double* a, const INTEGER* lda, const double* b,
                  const INTEGER* ldb, const double* beta, double* c, const INTEGER* ldc);
Gemm dgemm_;
void cblas_dgemv(int layout, int form, INTEGER m, INTEGER n, double alpha, const double* a, INTEGER lda,
                 const double* x, INTEGER incx, double beta, double* y, INTEGER incy);

static const double one = 1, zero = 0;

int integer_bytes(void) { return sizeof(INTEGER); }

/* It jumps to dgemm_, which then returns to another module. */
void tail_gemm(const char* a_form, const char* b_form, const INTEGER* m, const INTEGER* n, const INTEGER* k,
               const double* alpha, const double* a, const INTEGER* lda, const double* b, const INTEGER* ldb,
               const double* beta, double* c, const INTEGER* ldc) {
  dgemm_(a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

#ifdef HANDS_OUT_A_POINTER
Gemm* const gemm_pointer = dgemm_;
#endif

int check_gemm(int side) {
  /* Read as 64 bits, an integer of 32 would be negative. */
  const INTEGER n[] = {side, -1};
  const size_t count = (size_t)side * side;
  double* a = calloc(2 * count, sizeof(double));
  if (a == NULL) return 0;
  double* c = a + count;
  for (size_t i = 0; i < count; ++i) a[i] = 2;
  dgemm_("N", "N", n, n, n, &one, a, n, a, n, &zero, c, n);
  int is_right = 1;
  for (size_t i = 0; i < count; ++i) is_right &= c[i] == 4.0 * side;
  free(a);
  return is_right;
}

#ifdef CALLS_AS_IT_LOADS
__attribute__((constructor)) static void call_early(void) {
  if (!check_gemm(9)) abort();
}
#endif

static void* multiply_while_cancelled(void* is_right) {
  pthread_cancel(pthread_self());
  *(int*)is_right = check_gemm(2);
  pthread_testcancel();
  return NULL;
}

int check_cancelled_gemm(void) {
  pthread_t thread;
  int is_right = 0;
  void* result = NULL;
  if (pthread_create(&thread, NULL, multiply_while_cancelled, &is_right) != 0) return 0;
  pthread_join(thread, &result);
  return is_right && result == PTHREAD_CANCELED;
}

int check_reversed_gemv(void) {
  const double a[] = {1, 2, 3, 4}, x[] = {10, 100};
  double y[] = {0, 0};
  cblas_dgemv(102, 111, 2, 2, 1, a, 2, x, -1, 0, y, 1);
  return y[0] == 130 && y[1] == 240;
}

/* The low half of the leading dimension is valid too, and would give zeros. */
int check_distant_column(void) {
  const INTEGER two = 2, lda = (INTEGER)((1LL << 32) + 2);
  const size_t bytes = (lda + 2) * sizeof(double);
  double* a = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (a == MAP_FAILED) return 0;
  a[lda] = 7;
  const double b[] = {1, 1, 1, 1};
  double c[] = {0, 0, 0, 0}, y[] = {0, 0};
  dgemm_("N", "N", &two, &two, &two, &one, a, &lda, b, &two, &zero, c, &two);
  cblas_dgemv(102, 111, 2, 2, 1, a, lda, b, 1, 0, y, 1);
  munmap(a, bytes);
  return c[0] == 7 && y[0] == 7;
}

/* The reference BLAS refuses a leading dimension of 0. Others need not, where there is nothing to sum. */
int check_empty_sum(void) {
  const INTEGER two = 2, none = 0;
  double c[] = {1, 1, 1, 1};
  dgemm_("N", "N", &two, &two, &none, &one, c, &two, c, &none, &zero, c, &two);
  return c[0] == 0;
}
