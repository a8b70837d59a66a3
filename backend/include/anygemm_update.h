/* anygemm: rank-1 and rank-2 updates on a device. anygemm.h includes this, and its rules apply. */
#ifndef ANYGEMM_UPDATE_H
#define ANYGEMM_UPDATE_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* The part of D that is updated, the diagonal included. The rest is neither read nor written. */
enum { ANYGEMM_BOTH_TRIANGLES = 0, ANYGEMM_UPPER_TRIANGLE = 1, ANYGEMM_LOWER_TRIANGLE = 2 };

/*                   rank 1                      rank 2
 * Both triangles    D += alpha * x y'  (ger)    D += alpha * (x y' + u v')
 * One triangle      D += alpha * x x'  (syr)    D += alpha * (x y' + y x')  (syr2)
 *
 * D is m x n, and square if one triangle is updated. It is operands.d. x and u have m elements and lie in
 * operands.a; y and v have n and lie in operands.b. A vector that shares an element with the updated part of
 * D is ANYGEMM_INVALID_ARGUMENT. With alpha = 0 or no element in D, nothing is read or written.
 *
 * At ANYGEMM_DETERMINISM_PORTABLE an element gets the bits of the GEMM with k = rank, beta = 1 and C = D.
 */
typedef struct anygemm_update {
  uint32_t struct_size;
  anygemm_type type; /* Of all operands: f32 or f64. */
  uint64_t m, n;     /* Each is at most 2^31. */
  uint32_t rank;
  uint32_t triangle;
  uint32_t layout;
  uint32_t determinism;
  uint64_t leading_dimension; /* 0 if there is no gap. */
  /* From one element of x and u, and of y and v, to the next; not 0. As in the BLAS, a vector with a negative
   * increment is given by its lowest address, where its last element lies. */
  int64_t x_increment, y_increment;
  uint64_t u_offset, v_offset; /* The elements from x to u, and from y to v. */
  double alpha;                /* Rounded to f32 unless the type is f64. */
} anygemm_update;

/* D += x y', row-major and without gaps. At rank 2, u follows x and v follows y. */
static inline anygemm_update anygemm_update_init(anygemm_type type, uint64_t m, uint64_t n) {
  anygemm_update update;
  memset(&update, 0, sizeof update);
  update.struct_size = sizeof update;
  update.type = type;
  update.m = update.u_offset = m;
  update.n = update.v_offset = n;
  update.rank = 1;
  update.x_increment = update.y_increment = 1;
  update.alpha = 1;
  return update;
}

/* A plan in the embedded layer, and in the managed one. It is described, recorded, sliced or enqueued like a
 * GEMM's, and needs no workspace. `options` may be NULL; only its time budget, slowness and load limit
 * count. */
ANYGEMM_API anygemm_status anygemm_create_update_plan(const anygemm_context* context,
                                                      const anygemm_update* update,
                                                      const anygemm_plan_options* options,
                                                      anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_update_plan(anygemm_device* device,
                                                             const anygemm_update* update,
                                                             const anygemm_plan_options* options,
                                                             anygemm_plan** plan, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
