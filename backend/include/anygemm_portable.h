/* anygemm: the portable operations beside the GEMM, on the CPU. anygemm.h includes this, and its rules apply.
 *
 * They need no device or Vulkan loader, and give the bits that docs/numerics.md defines. The caller's
 * rounding mode, flush flags and traps have no effect, and are left as they were. Calls may run at the same
 * time. */
#ifndef ANYGEMM_PORTABLE_H
#define ANYGEMM_PORTABLE_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* All but the norms and the softmax take each element by itself. A norm has no weights: multiply its result
 * by those. A slope is a function's derivative, for training. */
enum {
  ANYGEMM_FUNCTION_EXP = 0,
  ANYGEMM_FUNCTION_SIGMOID = 1,
  ANYGEMM_FUNCTION_TANH = 2,
  ANYGEMM_FUNCTION_SILU = 3,
  ANYGEMM_FUNCTION_GELU = 4,
  ANYGEMM_FUNCTION_GELU_TANH = 5,
  ANYGEMM_FUNCTION_RMS_NORM = 6,
  ANYGEMM_FUNCTION_LAYER_NORM = 7,
  ANYGEMM_FUNCTION_SOFTMAX = 8,
  ANYGEMM_FUNCTION_GELU_SLOPE = 9,
  ANYGEMM_FUNCTION_GELU_TANH_SLOPE = 10
};

/* Applies a function to [rows][columns] contiguous elements, on the caller's thread. `output` may be `input`,
 * and must not overlap it otherwise. Only the norms use `epsilon`. They and the softmax take at most 2^24
 * columns. */
ANYGEMM_API anygemm_status anygemm_apply_cpu(uint32_t function, const float* input, float* output,
                                             uint64_t rows, uint64_t columns, double epsilon,
                                             anygemm_error* error);

/* Adds [outer][length][inner] contiguous terms along `length`, into [outer][inner] sums, on the caller's
 * thread. The additions are in f64 and in a fixed order, so a sum's bits depend only on its own terms. `type`
 * is that of the terms: ANYGEMM_F32 or ANYGEMM_F64. Unless `factors` is NULL, it has the same type and shape,
 * and each term is multiplied by its factor first. `sums` must overlap neither. */
ANYGEMM_API anygemm_status anygemm_sum_cpu(anygemm_type type, const void* terms, const void* factors,
                                           double* sums, uint64_t outer, uint64_t length, uint64_t inner,
                                           anygemm_error* error);

struct anygemm_attention;

/* Attention with the bits of ANYGEMM_DETERMINISM_PORTABLE, whatever its determinism and narrowing say. Each
 * address in `operands` is a pointer to host memory, and no workspace is needed. It runs on at most
 * `thread_count` threads, the caller's included; 0 means one for each hardware thread. */
ANYGEMM_API anygemm_status anygemm_attend_cpu(const struct anygemm_attention* attention,
                                              const anygemm_operands* operands, uint32_t thread_count,
                                              anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
