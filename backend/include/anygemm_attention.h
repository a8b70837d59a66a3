/* anygemm: attention on a device. anygemm.h includes this, and its rules apply. */
#ifndef ANYGEMM_ATTENTION_H
#define ANYGEMM_ATTENTION_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* How a tensor of [batch][head][row][element] lies in memory. A row is a query or a key, and the mask's
 * elements are keys. Strides count elements. Any of an input's may be 0, which repeats it along that axis. A
 * quantized tensor has its blocks along the elements, so its element_stride is 1, and its size and its other
 * strides are whole blocks. */
typedef struct anygemm_tensor {
  anygemm_type type;
  uint32_t reserved;
  uint64_t element_stride, row_stride, head_stride, batch_stride;
} anygemm_tensor;

/* Flags. CAUSAL hides the keys after a query's position. The others say which operands there are. */
enum { ANYGEMM_ATTENTION_CAUSAL = 1, ANYGEMM_ATTENTION_WITH_MASK = 2, ANYGEMM_ATTENTION_WITH_SINKS = 4 };

/* For each batch, head and query i, over the keys j that it sees:
 *     score[j] = cap(scale * dot(q[i], k[j])) + slope * mask[i][j]
 *     output[i] = sum of exp(score[j]) * v[j]  /  (sum of exp(score[j]) + exp(sink))
 *
 * q is operands.a, k is operands.b, v is operands.c and the output is operands.d. operands.mask and
 * operands.sinks (an f32 for each head) are read if their flags are set. Each is aligned to its element, and
 * a quantized cache to 2 bytes, or to 4 for Q4_1 and Q5_1. Inputs may overlap each other, but not the output.
 * Loads are fastest where head sizes are multiples of 8, element strides are 1, and rows that are not
 * quantized start at multiples of 16 bytes.
 *
 * A key is hidden by the CAUSAL flag, by the window, or by minus infinity in the mask. A hidden key changes
 * no bit of the output, even if it or its value is not finite. A query that sees no key gets zeros. Sums are
 * f32. */
typedef struct anygemm_attention {
  uint32_t struct_size;
  uint32_t flags;
  uint64_t batches, queries, keys; /* Each is at most 2^28. */
  uint64_t heads, key_heads;       /* At most 65535. Head h reads key head h / (heads / key_heads). */
  uint64_t key_dim, value_dim;     /* From 1 to 1024. */
  /* q, mask and output are f32, f16 or bf16. k and v may also be Q4_0, Q4_1, Q5_0, Q5_1, Q8_0 or IQ4_NL, and
   * may differ. No two elements of the output may share memory. */
  anygemm_tensor q, k, v, mask, output;
  /* Head h and batch b take the mask's head h % mask_heads and its batch b % mask_batches. These two and
   * `mask` are ignored without WITH_MASK. */
  uint64_t mask_heads, mask_batches;
  int64_t first_position; /* Query i is at position first_position + i, and key j at j. */
  uint64_t window;        /* If not 0, a query sees only the keys that are less than this far away. */
  double scale;
  double soft_cap; /* If not 0, cap(x) is soft_cap * tanh(x / soft_cap). */
  /* ALiBi, if not 0; otherwise every slope is 1. With n the largest power of two up to `heads`, head h has
   * the slope 2^(-max_bias * s / n), where s is h + 1 below n and h - n + 0.5 from there on. Without a mask,
   * the slope multiplies minus the distance between the query and the key. */
  double max_bias;
  /* NARROW_TO_F16 lets matrix units take caches of f16 and of the quantized types, and NARROW_TO_BF16 those
   * of bf16. They round the queries, the weights and a quantized cache to that type, which costs no range.
   * The other permissions have no effect. */
  uint64_t narrowing;
  uint32_t determinism; /* BATCH and PORTABLE give the same bits, and need a permission to narrow. */
  uint32_t reserved;
} anygemm_attention;

/* One batch with no mask and a scale of 1 / sqrt(key_dim), whose queries are at the last positions. The cache
 * has the given type, the mask is f16, and the rest is f32. The tensors are [batch][row][head][element] and
 * the mask is [batch][query][key], without gaps. Both permissions to narrow are given. */
static inline anygemm_attention anygemm_attention_init(anygemm_type cache, uint64_t queries, uint64_t keys,
                                                       uint64_t heads, uint64_t key_heads, uint64_t key_dim,
                                                       uint64_t value_dim) {
  const anygemm_tensor q = {ANYGEMM_F32, 0, 1, heads * key_dim, key_dim, queries * heads * key_dim};
  const anygemm_tensor k = {cache, 0, 1, key_heads * key_dim, key_dim, keys * key_heads * key_dim};
  const anygemm_tensor v = {cache, 0, 1, key_heads * value_dim, value_dim, keys * key_heads * value_dim};
  const anygemm_tensor mask = {ANYGEMM_F16, 0, 1, keys, queries * keys, queries * keys};
  const anygemm_tensor output = {ANYGEMM_F32,       0,         1,
                                 heads * value_dim, value_dim, queries * heads * value_dim};
  anygemm_attention attention;
  double root = 1;
  /* Newton's method spares the caller libm. Twelve steps are enough for every valid key_dim. */
  for (int step = 0; step < 12; ++step) root = (root + ((double)key_dim / root)) / 2;
  memset(&attention, 0, sizeof attention);
  attention.struct_size = sizeof attention;
  attention.batches = attention.mask_heads = attention.mask_batches = 1;
  attention.queries = queries;
  attention.keys = keys;
  attention.heads = heads;
  attention.key_heads = key_heads;
  attention.key_dim = key_dim;
  attention.value_dim = value_dim;
  attention.q = q;
  attention.k = k;
  attention.v = v;
  attention.mask = mask;
  attention.output = output;
  attention.first_position = (int64_t)(keys - queries);
  attention.scale = 1 / root;
  attention.narrowing = ANYGEMM_NARROW_TO_F16 | ANYGEMM_NARROW_TO_BF16;
  return attention;
}

/* A plan in the embedded layer, and in the managed one. It is described, recorded, sliced or enqueued like a
 * GEMM's. It needs a workspace, whose size has a bound however many queries and keys there are. With no query
 * or no batch, nothing is read or written.
 *
 * `options` may be NULL. All but max_batch count, and the families are "scalar" and "matrix". The time
 * budget, the slowness, the load limit and the workspace limit change no bit.
 *
 * A pipeline is compiled for each kernel and each combination of: the head sizes; the types; CAUSAL; the
 * values of window, soft_cap and max_bias; mask_heads and, if it exceeds 1, whether mask_batches does; the
 * element strides; and any other stride of 4 GiB or more. Other sizes and strides, first_position, scale and
 * the limits only choose among a few kernels and their variants, so a cache that grows seldom compiles
 * anything. */
ANYGEMM_API anygemm_status anygemm_create_attention_plan(const anygemm_context* context,
                                                         const anygemm_attention* attention,
                                                         const anygemm_plan_options* options,
                                                         anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_attention_plan(anygemm_device* device,
                                                                const anygemm_attention* attention,
                                                                const anygemm_plan_options* options,
                                                                anygemm_plan** plan, anygemm_error* error);

/* The smallest workspace_limit under which the attention can be planned. `options` may be NULL. */
ANYGEMM_API anygemm_status anygemm_least_attention_workspace(const anygemm_context* context,
                                                             const anygemm_attention* attention,
                                                             const anygemm_plan_options* options,
                                                             uint64_t* bytes, anygemm_error* error);

/* anygemm_create_device_attention_plan and anygemm_enqueue in one call. `options` may be NULL. */
ANYGEMM_API anygemm_status anygemm_attend(anygemm_device* device, const anygemm_attention* attention,
                                          const anygemm_plan_options* options,
                                          const anygemm_operands* operands, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
