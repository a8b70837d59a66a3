/* anygemm: matrix multiplication on any Vulkan GPU.
 *
 *     D = activation(alpha * op(A) * op(B) + beta * C + bias)
 * That operation is called a GEMM below. docs/internals/glossary.md explains the other terms.
 *
 * There are two layers. In the embedded layer an engine owns the VkDevice, and anygemm records into its
 * command buffers. In the managed layer anygemm opens a device itself, and multiplies buffers or host memory.
 * This header is C99 and needs no Vulkan header, but real Vulkan handles pass without casts.
 *
 * Rules for the whole API
 * - A function that can fail returns a status. Its last argument may be NULL, or else receives the status and
 *   a message. After ANYGEMM_INVALID_ARGUMENT nothing else has been written, recorded or submitted, and after
 *   any failure the out-parameters are as they were. Nothing aborts or throws.
 * - A struct that starts with struct_size only ever grows at its end. Get one from its *_init function, then
 *   change fields. A struct from an older header gets defaults for the fields that it lacks. One from a newer
 *   header is accepted if the fields that the library does not know are zero. Fields named `reserved` must be
 *   zero.
 * - Pointers must not be NULL, except where a comment says so and in the destroy and close functions. Structs
 *   and strings are read during the call only. Strings are UTF-8.
 * - Any function may run on many threads at once, on the same objects, except that an object must be idle
 *   when it is destroyed and that a command buffer belongs to one thread at a time.
 * - A driver does not survive fork. In the child, a call on a device, buffer, context or plan of the parent
 *   is ANYGEMM_INVALID_ARGUMENT, and destroying one does nothing. The child may exit or exec. The fork and
 *   exit handlers that ensure this are the library's only global state. */
#ifndef ANYGEMM_H
#define ANYGEMM_H

#include <stdint.h>
#include <string.h>

#define ANYGEMM_VERSION_MAJOR 0
#define ANYGEMM_VERSION_MINOR 1
#define ANYGEMM_VERSION_PATCH 0

#if defined(_WIN32) && defined(ANYGEMM_BUILDING)
#define ANYGEMM_API __declspec(dllexport)
#elif defined(_WIN32)
#define ANYGEMM_API __declspec(dllimport)
#else
#define ANYGEMM_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

typedef int32_t anygemm_status;
enum {
  ANYGEMM_OK = 0,
  ANYGEMM_INVALID_ARGUMENT = 1, /* The message names it. */
  ANYGEMM_UNSUPPORTED = 2,      /* The message names the missing feature. */
  ANYGEMM_NO_DEVICE = 3,        /* No Vulkan loader, driver or usable device. */
  ANYGEMM_OUT_OF_MEMORY = 4,
  ANYGEMM_DEVICE_LOST = 5, /* Also for work that the driver dropped. */
  ANYGEMM_TIMEOUT = 6,
  ANYGEMM_DRIVER_ERROR = 7,
  ANYGEMM_INTERNAL_ERROR = 8
};

typedef struct anygemm_error {
  anygemm_status status;
  char message[1020]; /* Zero-terminated; empty after a success. */
} anygemm_error;

/* Static strings: "0.1.0", of the library that is loaded; and "invalid argument" and the like. */
ANYGEMM_API const char* anygemm_version(void);
ANYGEMM_API const char* anygemm_status_name(anygemm_status status);

/* ---- Problems ----
 * Planning takes time and memory in proportion to the groups and the dispatches. A call that exceeds one of
 * these limits is refused at once.
 * - m, n, k and the number of experts: 2^31 each. Groups: 2^20.
 * - Tiles, over all batches and groups: 2^32 - 1. A tile of a large matrix has thousands of elements.
 * - Dispatches that a plan can record: 2^20, and one more for each group. Under a time budget of 100 ms that
 *   is hours of work. A plan of the managed layer may have more, but can then only be enqueued. */

typedef uint32_t anygemm_type;
enum {
  ANYGEMM_F32 = 0,
  ANYGEMM_F16 = 1,
  ANYGEMM_BF16 = 2,
  ANYGEMM_F64 = 3,
  ANYGEMM_I8 = 4,
  ANYGEMM_I32 = 5,
  /* Quantized weights: ggml's blocks, as they lie in a GGUF file. */
  ANYGEMM_Q4_0 = 6,
  ANYGEMM_Q5_0 = 7,
  ANYGEMM_Q8_0 = 8,
  ANYGEMM_Q4_K = 9,
  ANYGEMM_Q5_K = 10,
  ANYGEMM_Q6_K = 11,
  ANYGEMM_IQ4_NL = 12,
  ANYGEMM_IQ4_XS = 13,
  ANYGEMM_MXFP4 = 14,
  /* Quantized weights: unsigned codes of 4 bits (the low half of a byte first) or 8, in blocks of 32. A
   * weight is scale * (code - zero point), both of its group, from arrays of their own. */
  ANYGEMM_W4 = 15,
  ANYGEMM_W8 = 16,
  /* More of ggml's blocks. */
  ANYGEMM_Q4_1 = 17,
  ANYGEMM_Q5_1 = 18,
  ANYGEMM_Q2_K = 19,
  ANYGEMM_Q3_K = 20,
  ANYGEMM_IQ1_S = 21,
  ANYGEMM_IQ1_M = 22,
  ANYGEMM_IQ2_XXS = 23,
  ANYGEMM_IQ2_XS = 24,
  ANYGEMM_IQ2_S = 25,
  ANYGEMM_IQ3_XXS = 26,
  ANYGEMM_IQ3_S = 27,
  ANYGEMM_TQ1_0 = 28,
  ANYGEMM_TQ2_0 = 29,
  ANYGEMM_Q1_0 = 30,
  ANYGEMM_Q2_0 = 31,
  ANYGEMM_NVFP4 = 32,
  /* Quantized weights: floats of one byte (OCP E4M3 and E5M2) in blocks of 32, times the scale of their
     group. */
  ANYGEMM_FP8_E4M3 = 33,
  ANYGEMM_FP8_E5M2 = 34
};

/* The elements and the bytes of one block. A type that is not quantized has blocks of one element. Both are 0
 * for a type that the library does not know. */
ANYGEMM_API uint32_t anygemm_block_elements(anygemm_type type);
ANYGEMM_API uint32_t anygemm_block_bytes(anygemm_type type);

/* These numbers are not ggml's. This gives the type of a ggml_type, as a GGUF file also holds it. One that
 * the library lacks is ANYGEMM_UNSUPPORTED. */
ANYGEMM_API anygemm_status anygemm_type_from_ggml(int32_t ggml_type, anygemm_type* type,
                                                  anygemm_error* error);

enum { ANYGEMM_ROW_MAJOR = 0, ANYGEMM_COLUMN_MAJOR = 1 };

/* PER_ROW adds bias[i] to row i and has m elements; PER_COLUMN has n. All batches share the vector. */
enum { ANYGEMM_BIAS_NONE = 0, ANYGEMM_BIAS_PER_ROW = 1, ANYGEMM_BIAS_PER_COLUMN = 2 };

/* GELU is the exact form, x * Phi(x). */
enum {
  ANYGEMM_ACTIVATION_NONE = 0,
  ANYGEMM_ACTIVATION_RELU = 1,
  ANYGEMM_ACTIVATION_GELU = 2,
  ANYGEMM_ACTIVATION_SILU = 3
};

/* The type of the accumulators. The default is f64 for f64 inputs, i32 for i8, and otherwise f32; any other
 * is ANYGEMM_UNSUPPORTED. */
enum {
  ANYGEMM_ACCUMULATOR_DEFAULT = 0,
  ANYGEMM_ACCUMULATOR_F32 = 1,
  ANYGEMM_ACCUMULATOR_F64 = 2,
  ANYGEMM_ACCUMULATOR_I32 = 3
};

/* Flags for `narrowing`. Each gives permission to round A and B to a narrower type, which lets f32 and
 * quantized inputs use matrix units (tensor cores). Rounding costs precision, never range: a row of A or a
 * column of B whose values f16 cannot hold is scaled first.
 * - INT8 quantizes the activations, B, when A is quantized: each 32 values along k become bytes with one
 *   scale. A GPU can then use its integer dot products or int8 matrix units. It is ignored for fp8.
 * - F16_PAIRS is split-f16, for an f32 A and B: each element becomes the sum of two f16, which is as accurate
 *   as f32 arithmetic. A tile whose inputs cannot be split without loss is multiplied in f32. */
enum {
  ANYGEMM_NARROW_TO_F16 = 1,
  ANYGEMM_NARROW_TO_BF16 = 2,
  ANYGEMM_NARROW_TO_INT8 = 4,
  ANYGEMM_NARROW_TO_F16_PAIRS = 8
};

/* What the bits of an element of D may depend on; docs/numerics.md has the definitions.
 * - RUN: the same call on the same device gives the same bits.
 * - BATCH: on one device, they do not depend on m, n, layouts, or the element's place in a batch or group.
 * - PORTABLE: they are the same on every device and on the CPU, and in every release. Inputs are never
 *   rounded to f16 or bf16, even if `narrowing` permits it. If it permits int8, activations are always
 *   quantized, since a choice that depended on the device would change the bits. f64 is ANYGEMM_UNSUPPORTED.
 */
enum { ANYGEMM_DETERMINISM_RUN = 0, ANYGEMM_DETERMINISM_BATCH = 1, ANYGEMM_DETERMINISM_PORTABLE = 2 };

/* Flags for `side_arrays`: the optional scales and zero points of A and B. Each array is contiguous. Its
 * [matrix] index runs over the operand's distinct matrices, which are its batches (without those that a
 * broadcast repeats) or its experts. The inner batch index varies fastest.
 * - Of w4 and w8: a_scales is [matrix][m][group] of group_scale_type, whether or not its flag is set. a_zeros
 *   is [matrix][m][group] of unsigned bytes; without it the zero point is 8 for w4 and 128 for w8.
 * - Of fp8: the same a_scales, but with one row for each group_rows of m, rounded up. There are no zero
 * points.
 * - Of i8, unless D is i32: a_scales is f32 [matrix][m], and b_scales is f32 [matrix][n]. */
enum { ANYGEMM_WITH_A_SCALES = 1, ANYGEMM_WITH_A_ZEROS = 2, ANYGEMM_WITH_B_SCALES = 4 };

/* How a matrix lies in memory. Strides count elements. Batch (i, j) starts at element
 *     i / batch_divisor[0] * batch_stride[0] + j / batch_divisor[1] * batch_stride[1]
 * so a stride of 0 shares one matrix among all batches, and a divisor of g shares each among g.
 * A quantized A has its blocks along k, so it is row-major, or column-major and transposed. k and its strides
 * are whole blocks. */
typedef struct anygemm_matrix {
  anygemm_type type;
  uint32_t layout;            /* Of the matrix as stored. */
  uint32_t transposed;        /* 0, or 1 if the stored matrix is the transpose of the one in the formula. */
  uint32_t packing;           /* 0, except in the description that a packing plan gives. */
  uint64_t leading_dimension; /* From one stored row (or column) to the next; 0 if there is no gap. */
  uint64_t batch_stride[2];
  uint64_t batch_divisor[2];
} anygemm_matrix;

/* op(A) is m x k, op(B) is k x n, and C and D are m x n. Each size is at most 2^31.
 * f32, f16 and bf16 mix freely, and A may be quantized beside them; f64 mixes with nothing.
 * No two elements of D may share memory.
 * beta = 0 does not read C. alpha = 0 or k = 0 does not read A or B. With no element in D, nothing happens.
 * The same plan gives the same bits every time.
 *
 * An i8 A needs an i8 B, and accumulation is exact while it fits i32. An i32 D needs i32 C and bias, integer
 * alpha and beta, and no activation but ReLU. It wraps on overflow. Any other D (f32, f16, bf16, or i8
 * rounded to nearest even and saturated) is computed in f32, from sum * a_scales[row] * b_scales[column]. */
typedef struct anygemm_problem {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t m, n, k;
  uint64_t batch_count[2];
  anygemm_matrix a, b, c, d; /* c is ignored when beta is 0. */
  double alpha, beta;        /* Rounded to f32, and refused beyond its range, unless the GEMM is f64. */
  uint32_t bias;
  anygemm_type bias_type;
  uint32_t activation;
  uint32_t accumulator;
  uint64_t narrowing;
  uint64_t side_arrays;          /* ANYGEMM_WITH_* */
  uint32_t group_size;           /* Of w4, w8 and fp8, along k: 32, 64, 128, or 0 for a whole row. Else 0. */
  anygemm_type group_scale_type; /* f16 or bf16; for fp8, also f32. */
  /* Expert routing (ggml's MUL_MAT_ID), if `experts` is not 0. Batch (i, j) takes the A of expert
   *     ids[i * id_stride[0] + j * id_stride[1]]
   * an i32 that is read on the device when the GEMM runs. Ids may repeat. Experts lie a.batch_stride[0]
   * apart, and A's other batch fields are ignored. For an id that is negative or not below `experts`, nothing
   * is read of A or B and the accumulators are zero: that batch of D is activation(beta * C + bias). */
  uint64_t experts;
  uint64_t id_stride[2];
  uint64_t b_period; /* If not 0, a routed B takes i modulo this, before its divisor. */
  uint32_t determinism;
  uint32_t reserved_2;
  uint32_t group_rows; /* Read only for fp8: the rows that share a scale, which are 1, 128, or 0 for all. */
  uint32_t reserved_3;
} anygemm_problem;

/* D = A * B: one batch, row-major, without gaps. All have A's type, except that a quantized A gets f32
 * elsewhere, and i8 inputs get i32. */
static inline anygemm_problem anygemm_problem_init(anygemm_type type, uint64_t m, uint64_t n, uint64_t k) {
  anygemm_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.struct_size = sizeof problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.batch_count[0] = problem.batch_count[1] = 1;
  if (type <= ANYGEMM_I32) problem.a.type = problem.bias_type = type;
  problem.a.batch_divisor[0] = problem.a.batch_divisor[1] = 1;
  problem.b = problem.c = problem.d = problem.a;
  problem.a.type = type;
  if (type == ANYGEMM_I8) problem.c.type = problem.d.type = problem.bias_type = ANYGEMM_I32;
  problem.alpha = 1;
  problem.group_scale_type = ANYGEMM_F16;
  problem.group_rows = 1;
  return problem;
}

/* ---- Operands on a device ---- */

/* A VkDeviceAddress, and the bytes that may be touched from there. */
typedef struct anygemm_span {
  uint64_t address;
  uint64_t bytes;
} anygemm_span;

/* Spans that the problem does not use are ignored. An array is aligned to its element; a quantized A to the
 * largest power of two, up to 16, that divides its block's bytes; a packed operand and the workspace to 16
 * bytes. D may be C, if the two have the same element size, layout and strides. Otherwise no element of D,
 * and no byte of the workspace or the marks, may belong to another operand: that is ANYGEMM_INVALID_ARGUMENT.
 * Operands may interleave, as blocks of one matrix do.
 *
 * Shaders read whole aligned 32-bit words. So the words that hold the first and last byte of an operand must
 * lie inside its buffer, as they do if the buffer's size is a multiple of 4. Where an element of an 8-bit or
 * 16-bit D shares its word with something else, it is written by integer atomics on that word. The rest keeps
 * its value, but nothing except another GEMM may write it at the same time. */
typedef struct anygemm_operands {
  uint32_t struct_size;
  uint32_t reserved;
  anygemm_span a, b, c, d, bias;
  anygemm_span a_scales, a_zeros, b_scales, ids;
  anygemm_span workspace; /* Scratch: its contents matter neither before nor after a GEMM. */
  /* Optional: the completion counter, a 32-bit word to which each workgroup adds 1 as it ends. Compare it
   * with anygemm_slice_info's `marks` to find work that a driver dropped while it reported success. */
  anygemm_span marks;
  /* The arguments of a kernel plan (anygemm_kernel.h), copied during the call. Other plans take none. */
  const void* arguments;
  uint64_t argument_bytes;
  anygemm_span mask, sinks;                                    /* Of attention (anygemm_attention.h). */
  anygemm_span norm_weights, expert_weights, residual, result; /* Of a fusion (anygemm_fusion.h). */
} anygemm_operands;

static inline anygemm_operands anygemm_operands_init(void) {
  anygemm_operands operands;
  memset(&operands, 0, sizeof operands);
  operands.struct_size = sizeof operands;
  return operands;
}

/* ---- Vulkan's types, declared here so that no Vulkan header is needed ---- */

struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkDevice_T;
struct VkQueue_T;
struct VkCommandBuffer_T;
struct VkDeviceCreateInfo;

#if UINTPTR_MAX > UINT32_MAX && !(defined(VK_USE_64_BIT_PTR_DEFINES) && VK_USE_64_BIT_PTR_DEFINES == 0)
typedef struct VkBuffer_T* anygemm_vk_buffer;
typedef struct VkPipelineCache_T* anygemm_vk_pipeline_cache;
#else
typedef uint64_t anygemm_vk_buffer;
typedef uint64_t anygemm_vk_pipeline_cache;
#endif

#if defined(_WIN32)
#define ANYGEMM_VK_CALL __stdcall
#elif defined(__ANDROID__) && defined(__arm__)
#define ANYGEMM_VK_CALL __attribute__((pcs("aapcs-vfp")))
#else
#define ANYGEMM_VK_CALL
#endif
typedef void(ANYGEMM_VK_CALL* anygemm_vk_function)(void);
typedef anygemm_vk_function(ANYGEMM_VK_CALL* anygemm_vk_loader)(struct VkInstance_T*, const char*);

/* A Vulkan device. An engine fills this in for the embedded layer; the managed layer hands out its own. */
typedef struct anygemm_vulkan {
  uint32_t struct_size;
  uint32_t api_version;                     /* The instance's VkApplicationInfo::apiVersion: 1.2 or later. */
  anygemm_vk_loader get_instance_proc_addr; /* Every Vulkan call goes through what this returns. */
  struct VkInstance_T* instance;
  struct VkPhysicalDevice_T* physical_device;
  struct VkDevice_T* device;
  const struct VkDeviceCreateInfo* device_create_info; /* What `device` was made from. */
  anygemm_vk_pipeline_cache pipeline_cache;            /* Optional. */
  struct VkQueue_T* queue; /* Only anygemm_device_vulkan uses this and the rest. */
  uint32_t queue_family;
  uint32_t reserved;
  /* A queue that only copies, beside the work of `queue`, or NULL if the device has none. anygemm never uses
   * it. */
  struct VkQueue_T* transfer_queue;
  uint32_t transfer_queue_family;
  uint32_t reserved_2;
} anygemm_vulkan;

static inline anygemm_vulkan anygemm_vulkan_init(void) {
  anygemm_vulkan vulkan;
  memset(&vulkan, 0, sizeof vulkan);
  vulkan.struct_size = sizeof vulkan;
  return vulkan;
}

/* ---- The embedded layer ----
 * It never submits, waits, allocates device memory, starts a thread, or reads a file or the environment. */

/* Step 1, before vkCreateDevice: the extensions and features that anygemm can use and a device offers. Reads
 * `vulkan` up to physical_device. A device below Vulkan 1.2 or without bufferDeviceAddress is
 * ANYGEMM_UNSUPPORTED. Everything else is optional: an engine may enable any part. */
typedef struct anygemm_requirements anygemm_requirements;
ANYGEMM_API anygemm_status anygemm_create_requirements(const anygemm_vulkan* vulkan,
                                                       anygemm_requirements** requirements,
                                                       anygemm_error* error);
ANYGEMM_API void anygemm_destroy_requirements(anygemm_requirements* requirements);

/* Name number `index`, as the Vulkan specification spells it, in a static string; NULL past the last. */
ANYGEMM_API const char* anygemm_wanted_extension(const anygemm_requirements* requirements, uint32_t index);
ANYGEMM_API const char* anygemm_wanted_feature(const anygemm_requirements* requirements, uint32_t index);

/* Adds them all to `info`, and takes nothing away. Flags are set in place in the structures of its pNext
 * chain, which must be writable. Structures that `info` lacked are stored in `requirements`, which must
 * outlive every use of `info` and can serve one `info` at a time. */
ANYGEMM_API anygemm_status anygemm_merge_requirements(anygemm_requirements* requirements,
                                                      struct VkDeviceCreateInfo* info, anygemm_error* error);

/* Step 2, after vkCreateDevice: a context, which holds compiled pipelines. It uses only what
 * device_create_info enabled. The device and the pipeline cache must outlive the context and its plans. */
typedef struct anygemm_context anygemm_context;
ANYGEMM_API anygemm_status anygemm_create_context(const anygemm_vulkan* vulkan, anygemm_context** context,
                                                  anygemm_error* error);
ANYGEMM_API void anygemm_destroy_context(anygemm_context* context);

/* Optional: the contents of a file from `anygemm tune`, which later plans then use. The library carries
 * tables for some devices; this one overrides them for the shapes that it lists. With 0 bytes, the context
 * uses no table at all. A table that is damaged or for another device is ANYGEMM_INVALID_ARGUMENT, and the
 * context goes on as it was. No table changes a BATCH or PORTABLE bit. This must not run beside another call
 * on the context. */
ANYGEMM_API anygemm_status anygemm_set_tuning(anygemm_context* context, const void* table, uint64_t bytes,
                                              anygemm_error* error);

/* Flags for the optional features that are enabled. */
enum {
  ANYGEMM_HAS_F64 = 1,
  ANYGEMM_HAS_F16_MATRIX_UNITS = 2,
  ANYGEMM_HAS_BF16_MATRIX_UNITS = 4,
  ANYGEMM_HAS_INT8_MATRIX_UNITS = 8,
  ANYGEMM_HAS_INT8_DOT_PRODUCT = 16
};
ANYGEMM_API uint64_t anygemm_context_capabilities(const anygemm_context* context);

/* What an engine's own compute shaders can count on: the device's limits, less what its driver is known to
 * get wrong, and the rough rates from which anygemm's estimates start. */
typedef struct anygemm_shader_facts {
  uint32_t struct_size;
  uint32_t compute_units; /* SMs, CUs or the like; a guess where the driver gives no count. */
  uint32_t shared_memory_bytes, max_invocations, max_workgroups;
  uint32_t max_loop_iterations; /* Of one invocation in one dispatch, over all its loops. */
  uint32_t max_accumulators;    /* 32-bit accumulators that one invocation holds without spilling. */
  uint32_t keep_loops_rolled;   /* 1 if unrolled shaders take the driver too long to compile. */
  /* M, N and K of cooperative matrices of f16 with f32 accumulators; zeros if there are none, or none worth
   * using. Pipelines that use them should have full subgroups of this size, and require it if they can. */
  uint32_t f16_matrix_shape[3];
  uint32_t matrix_subgroup_size;
  uint32_t can_require_subgroup_size;
  uint32_t reserved;
  double scalar_flops, matrix_flops, memory_bytes_per_second;
  uint32_t preserves_f16_subnormals; /* 1 if a kernel plan's shader may ask for DenormPreserve on f16. */
  uint32_t rounds_to_nearest;        /* 1 if its request for RoundingModeRTE on f32 is granted. */
} anygemm_shader_facts;

static inline anygemm_shader_facts anygemm_shader_facts_init(void) {
  anygemm_shader_facts facts;
  memset(&facts, 0, sizeof facts);
  facts.struct_size = sizeof facts;
  return facts;
}

ANYGEMM_API anygemm_status anygemm_describe_shader_facts(const anygemm_context* context,
                                                         anygemm_shader_facts* facts, anygemm_error* error);

typedef struct anygemm_plan_options {
  uint32_t struct_size;
  /* These three change no bit of the result. */
  uint32_t load_percent; /* From 1 to 100: caps the workgroups in flight, and so the peak power. */
  double slice_seconds;  /* The time budget of a slice (anygemm_record_slice); 0 for one slice. */
  double slowness;       /* The device's measured time over the estimate of a plan with slowness 1. */
  uint64_t workspace_limit;
  /* A kernel's name as anygemm_plan_info gives it, or a family: "scalar", "vector", "matrix", "dot", "dot2",
   * "dot_matrix", "gemv" or "gemv_matrix". Names may change between releases. NULL lets the planner
   * choose. */
  const char* forced_kernel;
  const char* const* avoided_kernels; /* Names without their "/split", or families. */
  uint64_t avoided_kernel_count;
  /* If not 0, a GEMM whose rows and columns both exceed this is sliced so that no slice does more work than a
   * GEMM with this many columns. That spares a device which fails at large batch sizes. A routed GEMM has
   * n * batch_count[1] columns. It changes no bit either. */
  uint64_t max_batch;
} anygemm_plan_options;

static inline anygemm_plan_options anygemm_plan_options_init(void) {
  anygemm_plan_options options;
  memset(&options, 0, sizeof options);
  options.struct_size = sizeof options;
  options.load_percent = 100;
  options.slowness = 1;
  options.workspace_limit = UINT64_MAX;
  return options;
}

/* Step 3: a plan. This picks kernels, and compiles any that are new to the context, in up to a second each.
 * Pipelines do not depend on sizes or strides, so most new shapes compile nothing. `options` may be NULL. A
 * plan is immutable and may outlive its context. A command buffer that it was recorded into stays valid while
 * either of the two lives. */
typedef struct anygemm_plan anygemm_plan;
ANYGEMM_API anygemm_status anygemm_create_plan(const anygemm_context* context, const anygemm_problem* problem,
                                               const anygemm_plan_options* options, anygemm_plan** plan,
                                               anygemm_error* error);
ANYGEMM_API void anygemm_destroy_plan(anygemm_plan* plan);

/* The smallest workspace_limit under which the problem can be planned. `options` may be NULL. */
ANYGEMM_API anygemm_status anygemm_least_workspace(const anygemm_context* context,
                                                   const anygemm_problem* problem,
                                                   const anygemm_plan_options* options, uint64_t* bytes,
                                                   anygemm_error* error);

typedef struct anygemm_plan_info {
  uint32_t struct_size;
  uint32_t reserved;
  const char* kernel; /* Lives as long as the plan. */
  uint64_t workspace_bytes;
  uint64_t least_workspace_bytes;
  uint64_t a_bytes, b_bytes, c_bytes, d_bytes, bias_bytes; /* What each span must hold; 0 if it is unused. */
  uint64_t a_scales_bytes, a_zeros_bytes, b_scales_bytes, ids_bytes;
  uint64_t slice_count; /* 0 if D has no element. An upper bound for a plan that can only be enqueued. */
  double estimated_seconds;
  uint64_t group_count; /* 1 unless the plan is grouped. The sizes of spans are then those of group 0. */
  /* Of a packing plan: the packed operand's size, and its description. Of a fusion that has a `next`: the
   * same for its result, whether or not that is packed. Otherwise zero. */
  uint64_t packed_bytes;
  anygemm_matrix packed;
  double slowness; /* What the estimates of the plan and of its slices have been multiplied by. */
  uint64_t marks;  /* What the whole GEMM adds to the counter in anygemm_operands. */
  /* A line for `anygemm tune --shapes`; empty for a plan that it cannot tune. Lives as long as the plan. */
  const char* shape;
  uint64_t mask_bytes, sinks_bytes; /* What attention's further spans must hold; 0 if they are unused. */
  uint64_t norm_weights_bytes, expert_weights_bytes, residual_bytes,
      result_bytes; /* The same for a fusion. */
} anygemm_plan_info;

static inline anygemm_plan_info anygemm_plan_info_init(void) {
  anygemm_plan_info info;
  memset(&info, 0, sizeof info);
  info.struct_size = sizeof info;
  return info;
}

ANYGEMM_API anygemm_status anygemm_describe_plan(const anygemm_plan* plan, anygemm_plan_info* info,
                                                 anygemm_error* error);

/* Step 4: recording, into a command buffer of a compute queue, outside a render pass. It compiles nothing,
 * allocates nothing and takes no lock. It replaces the bound compute pipeline and the push constants. The
 * commands may be submitted any number of times, and read the operands as they are then.
 *
 * anygemm records the barriers inside a plan. The engine records those around it:
 * - Before: from whatever wrote an operand, or still reads D or the workspace, to the COMPUTE_SHADER stage
 *   with SHADER_READ | SHADER_WRITE access. That includes an earlier GEMM with the same workspace.
 * - After: from COMPUTE_SHADER with SHADER_WRITE to whatever reads D, or overwrites an operand. */
ANYGEMM_API anygemm_status anygemm_record(const anygemm_plan* plan, struct VkCommandBuffer_T* commands,
                                          const anygemm_operands* operands, anygemm_error* error);

/* Records one slice, so that a long GEMM can be spread over submissions and stay under a watchdog. Slices
 * must run in order, on one queue, with the same operands and an undisturbed workspace. The engine needs no
 * barrier between them. */
ANYGEMM_API anygemm_status anygemm_record_slice(const anygemm_plan* plan, uint64_t slice,
                                                struct VkCommandBuffer_T* commands,
                                                const anygemm_operands* operands, anygemm_error* error);

typedef struct anygemm_slice_info {
  uint32_t struct_size;
  uint32_t marks; /* What the slice adds to the counter in anygemm_operands, modulo 2^32. */
  double estimated_seconds;
} anygemm_slice_info;

static inline anygemm_slice_info anygemm_slice_info_init(void) {
  anygemm_slice_info info;
  memset(&info, 0, sizeof info);
  info.struct_size = sizeof info;
  return info;
}

ANYGEMM_API anygemm_status anygemm_describe_slice(const anygemm_plan* plan, uint64_t slice,
                                                  anygemm_slice_info* info, anygemm_error* error);

/* ---- Packing ----
 * Optional. A packing plan prepacks A (weights, once) or B (activations that several GEMMs share) in the
 * order that is fastest on this device. `problem` describes the plain operand, to pack it and to unpack it.
 * The plan is recorded or enqueued like any other, and needs no workspace. In both directions the plain
 * operand is in operands.a or operands.b, with a_scales and a_zeros for w4, w8 and fp8, and the packed one is
 * in operands.d.
 *
 * A later problem takes anygemm_plan_info's `packed` as its a or b. It must match `problem` in that operand,
 * in k, in the types of A and B, in the narrowing, and in whether it is PORTABLE. The rest may differ. A B
 * that was packed for one quantized type of A works with any other. The batch strides of a packed operand
 * count whole matrices, and its leading_dimension is a hash of its shape, so that a problem of another shape
 * is refused. A packed w4, w8 or fp8 holds its scales and zero points.
 *
 * Packed A is at most 5% larger, and unpacks to the same bytes. B is rounded where the narrowing allows, and
 * cannot then be unpacked. Packed bytes suit only the device, driver, enabled features and version of anygemm
 * that wrote them: do not store them. `options` may be NULL; only its time budget, slowness and load limit
 * count. */
enum { ANYGEMM_PACK_A = 0, ANYGEMM_UNPACK_A = 1, ANYGEMM_PACK_B = 2, ANYGEMM_UNPACK_B = 3 };
ANYGEMM_API anygemm_status anygemm_create_packing_plan(const anygemm_context* context,
                                                       const anygemm_problem* problem, uint32_t action,
                                                       const anygemm_plan_options* options,
                                                       anygemm_plan** plan, anygemm_error* error);

/* ---- Grouped GEMMs ----
 * Up to 2^20 GEMMs in one launch, each with operands of its own. They may differ only in m, n, k, leading
 * dimensions, alpha and beta; none has batches or routing. No group may read or write an element of another's
 * D: that is ANYGEMM_INVALID_ARGUMENT when the plan, or its slice 0, is recorded or enqueued. Above 64 groups
 * that check allocates host memory. The workspace and the marks are those in operands[0].
 *
 * `problems` and `operands` are arrays of group_count structs with one struct_size, which is their stride;
 * with no group they may be NULL. Otherwise these functions are like those for one GEMM. */
ANYGEMM_API anygemm_status anygemm_create_grouped_plan(const anygemm_context* context,
                                                       const anygemm_problem* problems, uint32_t group_count,
                                                       const anygemm_plan_options* options,
                                                       anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_least_grouped_workspace(const anygemm_context* context,
                                                           const anygemm_problem* problems,
                                                           uint32_t group_count,
                                                           const anygemm_plan_options* options,
                                                           uint64_t* bytes, anygemm_error* error);
/* anygemm_describe_plan, with the sizes of this group's spans. */
ANYGEMM_API anygemm_status anygemm_describe_group(const anygemm_plan* plan, uint32_t group,
                                                  anygemm_plan_info* info, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_record_grouped(const anygemm_plan* plan,
                                                  struct VkCommandBuffer_T* commands,
                                                  const anygemm_operands* operands, uint32_t group_count,
                                                  anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_record_grouped_slice(const anygemm_plan* plan, uint64_t slice,
                                                        struct VkCommandBuffer_T* commands,
                                                        const anygemm_operands* operands,
                                                        uint32_t group_count, anygemm_error* error);

/* ---- The managed layer ----
 * A device has one queue. Work runs in the order of the calls, and each piece sees what earlier ones wrote.
 * After ANYGEMM_DEVICE_LOST or ANYGEMM_TIMEOUT all further work fails too: close the device and open it
 * again. */

enum {
  ANYGEMM_DEVICE_OTHER = 0,
  ANYGEMM_DEVICE_INTEGRATED = 1,
  ANYGEMM_DEVICE_DISCRETE = 2,
  ANYGEMM_DEVICE_VIRTUAL = 3,
  ANYGEMM_DEVICE_SOFTWARE = 4
};

typedef struct anygemm_device_info {
  uint32_t struct_size;
  uint32_t index;
  uint32_t kind;
  uint32_t vendor_id, device_id, api_version;
  uint64_t capabilities; /* ANYGEMM_HAS_* */
  uint64_t memory_bytes; /* Its largest device-local heap, or all the heaps of an integrated GPU. */
  uint64_t max_buffer_bytes;
  char name[256];
  char driver[256];
  char unusable[256]; /* Why anygemm cannot use it; empty if it can be opened. */
} anygemm_device_info;

static inline anygemm_device_info anygemm_device_info_init(void) {
  anygemm_device_info info;
  memset(&info, 0, sizeof info);
  info.struct_size = sizeof info;
  return info;
}

/* Sets `count` to the number of devices, and describes the first `capacity` of them, in the loader's order.
 * Only infos[0] need be initialised: its struct_size is the array's stride. With capacity 0 `infos` may be
 * NULL. */
ANYGEMM_API anygemm_status anygemm_list_devices(anygemm_device_info* infos, uint32_t capacity,
                                                uint32_t* count, anygemm_error* error);

/* May be called from any thread until the device and its buffers and plans are gone. It must not call
 * anygemm. */
enum { ANYGEMM_LOG_NOTE = 0, ANYGEMM_LOG_WARNING = 1, ANYGEMM_LOG_ERROR = 2 };
typedef void (*anygemm_log)(void* user, uint32_t severity, const char* message);

/* Vulkan's validation layers, whose messages go to the log. */
enum { ANYGEMM_VALIDATION_OFF = 0, ANYGEMM_VALIDATION_IF_INSTALLED = 1, ANYGEMM_VALIDATION_REQUIRED = 2 };

typedef struct anygemm_device_options {
  uint32_t struct_size;
  uint32_t load_percent; /* From 1 to 100. */
  /* An index, or part of a name. NULL takes the best: discrete before integrated before software. */
  const char* device;
  double submission_seconds; /* The time budget of one submission. Longer GEMMs are sliced. */
  double timeout_seconds;    /* How long past its estimate a submission is waited for. */
  uint64_t max_buffer_bytes; /* These two apply where they are below the device's own limits. */
  uint64_t max_memory_bytes;
  uint32_t validation;
  uint32_t disk_cache;         /* 1 keeps compiled pipelines and the verdicts of self-tests on disk. */
  const char* cache_directory; /* NULL: "anygemm" in the user's cache directory. */
  anygemm_log log;             /* NULL: silence. */
  void* log_user;
  anygemm_vk_loader get_instance_proc_addr; /* NULL: the system's Vulkan loader. */
  uint64_t max_batch;                       /* As in anygemm_plan_options, for every GEMM. */
  /* The user can lower load_percent, submission_seconds and max_batch, through the device's profile and the
   * environment variables ANYGEMM_LOAD_LIMIT, ANYGEMM_TIME_BUDGET_MS and ANYGEMM_MAX_BATCH. If one of these
   * cannot be read or understood, opening fails with ANYGEMM_INVALID_ARGUMENT. Set this to 1 to read neither
   * the profile nor the variables. */
  uint32_t ignore_user_limits;
  /* A kernel must pass a small self-test before a plan of this device uses it. One that fails is logged, and
   * the next best is used; if it was forced, that is ANYGEMM_DRIVER_ERROR. 1 skips the tests. */
  uint32_t skip_self_tests;
  const char* trace_file; /* If not NULL, gets a timeline of submissions and kernels that Perfetto opens. */
  /* A table from `anygemm tune`, or "off" for none at all. NULL takes the environment variable
   * ANYGEMM_TUNING, or else the file where that command leaves it. One that cannot be used is logged, and
   * ignored. */
  const char* tuning_file;
  /* How many threads, up to 64, copy for anygemm_upload and anygemm_download, since one core is slower than
   * most buses. The caller's is one of them, and with 0 the only one. The others last as long as the device.
   */
  uint32_t copy_threads;
  uint32_t reserved;
} anygemm_device_options;

static inline anygemm_device_options anygemm_device_options_init(void) {
  anygemm_device_options options;
  memset(&options, 0, sizeof options);
  options.struct_size = sizeof options;
  options.load_percent = 100;
  options.submission_seconds = 0.1;
  options.timeout_seconds = 60;
  options.max_buffer_bytes = options.max_memory_bytes = UINT64_MAX;
  options.disk_cache = 1;
  return options;
}

/* `options` may be NULL. Closing waits for submitted work. Buffers and plans may be destroyed after it. */
typedef struct anygemm_device anygemm_device;
ANYGEMM_API anygemm_status anygemm_open_device(const anygemm_device_options* options, anygemm_device** device,
                                               anygemm_error* error);
ANYGEMM_API void anygemm_close_device(anygemm_device* device);
ANYGEMM_API anygemm_status anygemm_describe_device(const anygemm_device* device, anygemm_device_info* info,
                                                   anygemm_error* error);

/* The limits in force, each the strictest of the options, the environment and the profile, and statistics of
 * the submissions so far. */
typedef struct anygemm_device_limits {
  uint32_t struct_size;
  uint32_t reserved;
  uint32_t load_percent;
  /* The load limit for work that is submitted now. Under a limit below 100 it starts low after a second of
   * idleness, and rises to load_percent in 8 steps as submissions complete. */
  uint32_t ramped_load_percent;
  double submission_seconds;
  uint64_t max_batch; /* 0 for none. */
  uint64_t submissions;
  double longest_submission_seconds; /* Measured, among those that are known to be complete. */
} anygemm_device_limits;

static inline anygemm_device_limits anygemm_device_limits_init(void) {
  anygemm_device_limits limits;
  memset(&limits, 0, sizeof limits);
  limits.struct_size = sizeof limits;
  return limits;
}

/* It never waits, and may be called while a submission is being recorded. */
ANYGEMM_API anygemm_status anygemm_describe_limits(const anygemm_device* device,
                                                   anygemm_device_limits* limits, anygemm_error* error);

/* Matrices in host memory, each with the bytes that may be touched. The rules of anygemm_operands hold,
 * except that no byte outside the elements of D is written, none outside these ranges is read, a quantized A
 * needs no alignment, and no operand may be packed. */
typedef struct anygemm_host_operands {
  uint32_t struct_size;
  uint32_t reserved;
  const void *a, *b, *c;
  void* d;
  const void *bias, *a_scales, *a_zeros, *b_scales, *ids;
  uint64_t a_bytes, b_bytes, c_bytes, d_bytes, bias_bytes;
  uint64_t a_scales_bytes, a_zeros_bytes, b_scales_bytes, ids_bytes;
} anygemm_host_operands;

static inline anygemm_host_operands anygemm_host_operands_init(const void* a, uint64_t a_bytes, const void* b,
                                                               uint64_t b_bytes, void* d, uint64_t d_bytes) {
  anygemm_host_operands operands;
  memset(&operands, 0, sizeof operands);
  operands.struct_size = sizeof operands;
  operands.a = a;
  operands.a_bytes = a_bytes;
  operands.b = b;
  operands.b_bytes = b_bytes;
  operands.d = d;
  operands.d_bytes = d_bytes;
  return operands;
}

/* Uploads, multiplies and downloads; D is complete on return. Matrices that exceed the device's memory are
 * multiplied in pieces. Only ANYGEMM_DETERMINISM_RUN allows those to split k, which adds one rounding for
 * each piece. A device that fails between pieces leaves D partly written. `options` may be NULL. */
ANYGEMM_API anygemm_status anygemm_multiply_host(anygemm_device* device, const anygemm_problem* problem,
                                                 const anygemm_plan_options* options,
                                                 const anygemm_host_operands* operands, anygemm_error* error);

/* Multiplies on the CPU, and needs no device or Vulkan loader. Whatever problem->determinism says, D gets the
 * bits of ANYGEMM_DETERMINISM_PORTABLE, so f64 is ANYGEMM_UNSUPPORTED. It runs on at most
 * `thread_count` threads, the caller's included; 0 means one for each hardware thread. The caller's rounding
 * mode, flush flags and traps have no effect, and are left as they were. Calls may run at the same time. */
ANYGEMM_API anygemm_status anygemm_multiply_cpu(const anygemm_problem* problem,
                                                const anygemm_host_operands* operands, uint32_t thread_count,
                                                anygemm_error* error);

/* Device memory, with undefined contents, aligned to 16 bytes and padded to whole words. It may be empty, and
 * may be destroyed while submitted work still uses it. */
typedef struct anygemm_buffer anygemm_buffer;
ANYGEMM_API anygemm_status anygemm_create_buffer(anygemm_device* device, uint64_t bytes,
                                                 anygemm_buffer** buffer, anygemm_error* error);
ANYGEMM_API void anygemm_destroy_buffer(anygemm_buffer* buffer);

/* From `offset` to the end. For NULL or an offset past the end, a null span, which GEMMs refuse. */
ANYGEMM_API anygemm_span anygemm_buffer_span(const anygemm_buffer* buffer, uint64_t offset);
/* A storage buffer that also takes part in transfers, for the caller's own commands. */
ANYGEMM_API anygemm_vk_buffer anygemm_buffer_handle(const anygemm_buffer* buffer);

/* Any offset and size; with 0 bytes the pointer may be NULL. An upload's source may be reused on return.
 * A download waits for earlier work. An integrated GPU needs no staging copy for an upload while it is idle.
 */
ANYGEMM_API anygemm_status anygemm_upload(anygemm_device* device, anygemm_buffer* buffer, uint64_t offset,
                                          const void* source, uint64_t bytes, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_download(anygemm_device* device, const anygemm_buffer* buffer,
                                            uint64_t offset, void* destination, uint64_t bytes,
                                            anygemm_error* error);

/* anygemm_create_plan with this device's measured speed and its limits, and with kernels that have passed
 * their self-test. The first use of a kernel may wait for earlier work. */
ANYGEMM_API anygemm_status anygemm_create_device_plan(anygemm_device* device, const anygemm_problem* problem,
                                                      const anygemm_plan_options* options,
                                                      anygemm_plan** plan, anygemm_error* error);

/* Submits a GEMM on this device's buffers, and blocks only while too much work is in flight. The device
 * supplies the marks, and the workspace unless `operands` has one. The plan may be destroyed on return. */
ANYGEMM_API anygemm_status anygemm_enqueue(anygemm_device* device, const anygemm_plan* plan,
                                           const anygemm_operands* operands, anygemm_error* error);

/* The two above in one call. `options` may be NULL. */
ANYGEMM_API anygemm_status anygemm_multiply(anygemm_device* device, const anygemm_problem* problem,
                                            const anygemm_plan_options* options,
                                            const anygemm_operands* operands, anygemm_error* error);

/* The managed forms of a packing plan, a grouped plan and anygemm_record_grouped. */
ANYGEMM_API anygemm_status anygemm_create_device_packing_plan(anygemm_device* device,
                                                              const anygemm_problem* problem, uint32_t action,
                                                              const anygemm_plan_options* options,
                                                              anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_grouped_plan(anygemm_device* device,
                                                              const anygemm_problem* problems,
                                                              uint32_t group_count,
                                                              const anygemm_plan_options* options,
                                                              anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_enqueue_grouped(anygemm_device* device, const anygemm_plan* plan,
                                                   const anygemm_operands* operands, uint32_t group_count,
                                                   anygemm_error* error);

/* Waits for everything submitted so far, and reports its failure. */
ANYGEMM_API anygemm_status anygemm_wait(anygemm_device* device, anygemm_error* error);

/* The handles and the context that the device is built on, valid until it is closed. The queue is not locked
 * for the caller, who should submit through anygemm_submit. */
ANYGEMM_API anygemm_status anygemm_device_vulkan(const anygemm_device* device, anygemm_vulkan* vulkan,
                                                 anygemm_error* error);
ANYGEMM_API const anygemm_context* anygemm_device_context(const anygemm_device* device);

/* Puts a caller's own commands into the queue as one submission, with a full barrier on both sides. `record`
 * is called once, on this thread, with a command buffer that has been begun. It may call anygemm_record, but
 * no function that takes this device. If it returns anything but ANYGEMM_OK, nothing is submitted and that
 * status is returned. The estimate, at least 0, paces the queue and extends the time-out. */
typedef anygemm_status (*anygemm_recorder)(void* user, struct VkCommandBuffer_T* commands);
ANYGEMM_API anygemm_status anygemm_submit(anygemm_device* device, anygemm_recorder record, void* user,
                                          double estimated_seconds, anygemm_error* error);

/* A submission that is being recorded. anygemm owns it, and later versions may append fields. */
typedef struct anygemm_recording {
  uint32_t struct_size;
  /* 0 at first. anygemm_add_slice adds to it. A callback that records in another way, with `marks` among the
   * operands, adds the `marks` of the plan's or slice's info. Its own shaders may add to the counter too,
   * atomically. */
  uint32_t expected_marks;
  struct VkCommandBuffer_T* commands;
  anygemm_span marks; /* The same in every submission of a device, so recorded commands can run again. */
} anygemm_recording;

/* anygemm_submit for an engine that cuts a whole graph into submissions. It also checks that the work
 * completed, and learns how long such work takes.
 * - If the counter did not rise by expected_marks, the driver dropped work, and a later call reports
 *   ANYGEMM_DEVICE_LOST.
 * - `nominal_seconds` is the caller's estimate. It may be off by a constant factor, as is the sum of its
 *   plans' estimated_seconds / slowness. The device measures each submission, and keeps the ratio for each
 *   `kind`: one of a few names of the caller's choice, which a trace shows too.
 * To stay within the limits, end a submission before nominal_seconds * slowness passes half of
 * submission_seconds, and make plans with the ramped_load_percent of the moment. */
typedef anygemm_status (*anygemm_paced_recorder)(void* user, anygemm_recording* recording);
ANYGEMM_API anygemm_status anygemm_submit_paced(anygemm_device* device, const char* kind,
                                                anygemm_paced_recorder record, void* user,
                                                double nominal_seconds, anygemm_error* error);
/* anygemm_record_slice into a submission of the plan's device, from the callback that was given `recording`,
 * which must be that very pointer and not a copy. It supplies the marks and counts them, and a trace shows
 * each dispatch. `label` may be NULL. Otherwise the trace also shows one event of that name, such as a
 * graph's node, for each run of slices that share it. */
ANYGEMM_API anygemm_status anygemm_add_slice(anygemm_recording* recording, const anygemm_plan* plan,
                                             uint64_t slice, const anygemm_operands* operands,
                                             const char* label, anygemm_error* error);
/* The same for a grouped plan or a fusion. */
ANYGEMM_API anygemm_status anygemm_add_grouped_slice(anygemm_recording* recording, const anygemm_plan* plan,
                                                     uint64_t slice, const anygemm_operands* operands,
                                                     uint32_t group_count, const char* label,
                                                     anygemm_error* error);
/* The ratio of measured to nominal time. It is a cautious 16 until submissions of this kind have completed.
 * It never waits, and may be called while a submission is being recorded. */
ANYGEMM_API anygemm_status anygemm_measured_slowness(const anygemm_device* device, const char* kind,
                                                     double* slowness, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#include "anygemm_attention.h"   /* NOLINT(misc-header-include-cycle) */
#include "anygemm_convolution.h" /* NOLINT(misc-header-include-cycle) */
#include "anygemm_fusion.h"      /* NOLINT(misc-header-include-cycle) */
#include "anygemm_kernel.h"      /* NOLINT(misc-header-include-cycle) */
#include "anygemm_portable.h"    /* NOLINT(misc-header-include-cycle) */
#include "anygemm_update.h"      /* NOLINT(misc-header-include-cycle) */

#endif
