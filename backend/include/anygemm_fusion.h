/* anygemm: the GEMMs of a transformer's layer, fused with what stands between them. anygemm.h includes this,
 * and its rules apply. docs/fusion.md has examples. */
#ifndef ANYGEMM_FUSION_H
#define ANYGEMM_FUSION_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* Each column x of B is first replaced by x / sqrt(mean(x^2) + epsilon), in f32. WEIGHTED_RMS then multiplies
 * it by operands[0].norm_weights: k elements of f32, aligned to 16 bytes. */
enum { ANYGEMM_NORM_NONE = 0, ANYGEMM_NORM_RMS = 1, ANYGEMM_NORM_WEIGHTED_RMS = 2 };

/* With g and u the products of problems[0] and problems[1], the result is:
 * - SWIGLU: silu(g) * u
 * - GEGLU: gelu(g) * u, in GELU's exact form. GEGLU_TANH has the form with tanh, as ggml's GEGLU does.
 * - REGLU: max(g, 0) * u
 * - SWIGLU_CLAMPED, gpt-oss's form: g * sigmoid(gate_slope * g) * (u + 1), once g has been limited to at most
 *   gate_limit, and u to within gate_limit of zero. */
enum {
  ANYGEMM_GATE_NONE = 0,
  ANYGEMM_GATE_SWIGLU = 1,
  ANYGEMM_GATE_GEGLU = 2,
  ANYGEMM_GATE_GEGLU_TANH = 3,
  ANYGEMM_GATE_REGLU = 4,
  ANYGEMM_GATE_SWIGLU_CLAMPED = 5
};

/* Flags for `flags`.
 * - MIX_EXPERTS takes one routed problem and no norm. Token j's result is the sum over i of batch (i, j) of
 *   the product, times operands[0].expert_weights[j][i], which is f32.
 * - WITH_RESIDUAL adds operands[0].residual to that mix. It lies as the result does, and may be the result.
 * - EXPERT_BIASES, with a gate or a mix of routed problems: each problem's bias is [expert][m]. An id that
 *   names no expert gets none. */
enum { ANYGEMM_FUSION_MIX_EXPERTS = 1, ANYGEMM_FUSION_WITH_RESIDUAL = 2, ANYGEMM_FUSION_EXPERT_BIASES = 4 };

/* A fusion runs from 1 to 64 problems on the same activations. They may differ in m, in the format and the
 * packing of A, and in their epilogues.
 * - B and D hold each token contiguously, and are f32, f16 or bf16. m, k and alpha are not 0.
 * - A problem has no batches, unless it is routed. Then n is 1, id_stride[0] is 1, D's batches are evenly
 *   spaced, and each token has one B or one for each of its experts.
 * - With a gate or a mix, the problems have no C and no activation, and the output is operands[0].result. A
 *   gated result lies as D does, and both problems describe D alike. A mix is [token][m] without gaps, in D's
 *   type. The Ds are then scratch, which a plan whose d_bytes is 0 does not need.
 * - At BATCH and PORTABLE, a norm, a gate and a mix follow the portable definitions. */
typedef struct anygemm_fusion {
  uint32_t struct_size;
  uint32_t norm;
  uint32_t gate;
  uint32_t flags;
  double epsilon;
  double gate_slope, gate_limit; /* Each pair of values compiles pipelines of its own. */
  /* Optional, with a gate: the GEMM whose B the result is, described with that B plain. The plan then packs
   * the result if that is faster. Either way, give that GEMM anygemm_plan_info's `packed` as its b. */
  const anygemm_problem* next;
} anygemm_fusion;

/* No norm and no gate. The slope and the limit are gpt-oss's. */
static inline anygemm_fusion anygemm_fusion_init(void) {
  anygemm_fusion fusion;
  memset(&fusion, 0, sizeof fusion);
  fusion.struct_size = sizeof fusion;
  fusion.epsilon = 1e-5;
  fusion.gate_slope = 1.702;
  fusion.gate_limit = 7;
  return fusion;
}

/* A plan in the embedded layer, and in the managed one. It is described, recorded, sliced and enqueued as a
 * grouped plan is, with one anygemm_operands for each problem. B, the ids, the workspace, the marks and the
 * fusion's own spans are those of operands[0]. For a few tokens the plan is one dispatch for each format of
 * weights, and needs no workspace. `options` may be NULL. A forced kernel applies to every problem. */
ANYGEMM_API anygemm_status anygemm_create_fused_plan(const anygemm_context* context,
                                                     const anygemm_problem* problems, uint32_t problem_count,
                                                     const anygemm_fusion* fusion,
                                                     const anygemm_plan_options* options, anygemm_plan** plan,
                                                     anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_fused_plan(anygemm_device* device,
                                                            const anygemm_problem* problems,
                                                            uint32_t problem_count,
                                                            const anygemm_fusion* fusion,
                                                            const anygemm_plan_options* options,
                                                            anygemm_plan** plan, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
