/* Multiplies two matrices in host memory on the best device. */
#include <anygemm.h>
#include <stdio.h>

int main(void) {
  const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float b[3][2] = {{7, 8}, {9, 10}, {11, 12}};
  float d[2][2] = {{0}};
  const anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, 2, 2, 3);
  const anygemm_host_operands operands = anygemm_host_operands_init(a, sizeof a, b, sizeof b, d, sizeof d);

  anygemm_device* device = NULL;
  anygemm_error error;
  if (anygemm_open_device(NULL, &device, &error) == ANYGEMM_OK) {
    anygemm_multiply_host(device, &problem, NULL, &operands, &error);
    anygemm_close_device(device);
  }
  if (error.status != ANYGEMM_OK) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }

  printf("%g %g\n%g %g\n", d[0][0], d[0][1], d[1][0], d[1][1]);
  return d[0][0] == 58 && d[0][1] == 64 && d[1][0] == 139 && d[1][1] == 154 ? 0 : 1;
}
