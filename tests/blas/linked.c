/* A program that links libanygemm_blas.so and no other BLAS, and has an xerbla of its own. */
#include <stdio.h>
#include <string.h>

void dgemm_(const char* a_form, const char* b_form, const int* m, const int* n, const int* k,
            const double* alpha, const double* a, const int* lda, const double* b, const int* ldb,
            const double* beta, double* c, const int* ldc);

static char blamed_routine[8];
static int blamed_argument;

__attribute__((visibility("default"))) void xerbla_(const char* routine, const int* argument, size_t length) {
  snprintf(blamed_routine, sizeof blamed_routine, "%.*s", (int)length, routine);
  blamed_argument = *argument;
}

int main(void) {
  const double a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, one = 1;
  double c[] = {100, 200, 300, 400};
  const int two = 2, too_short = 1;
  dgemm_("n", "t", &two, &two, &two, &one, a, &two, b, &two, &one, c, &two);
  dgemm_("n", "t", &two, &two, &two, &one, a, &two, b, &too_short, &one, c, &two);
  printf("C is %g %g %g %g; xerbla got argument %d of '%s'\n", c[0], c[1], c[2], c[3], blamed_argument,
         blamed_routine);
  const int is_right = c[0] == 126 && c[1] == 238 && c[2] == 330 && c[3] == 444;
  return is_right && blamed_argument == 10 && strcmp(blamed_routine, "DGEMM ") == 0 ? 0 : 1;
}
