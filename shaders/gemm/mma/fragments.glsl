// The cooperative-matrix types of a kernel. MMA_F16, MMA_BF16 or MMA_INT8 chooses their element type.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_16bit_storage : require
#define HAS_16_BIT_STORAGE

#if defined(MMA_F16)
#include "gemm/mma/fragments_f16.glsl"
#elif defined(MMA_BF16)
#include "gemm/mma/fragments_bf16.glsl"
#elif defined(MMA_INT8)
#include "gemm/mma/fragments_int8.glsl"
#endif

const uint MMA_ELEMENT_BYTES = TYPE_BYTES(MMA_TYPE);
const uint MMA_WORD_LENGTH = 4u / MMA_ELEMENT_BYTES;
const uint MMA_RUN_LENGTH = 16u / MMA_ELEMENT_BYTES;

#define A_Fragment coopmat<MmaElement, gl_ScopeSubgroup, MMA_M, MMA_K, gl_MatrixUseA>
#define B_Fragment coopmat<MmaElement, gl_ScopeSubgroup, MMA_K, MMA_N, gl_MatrixUseB>
#define Accumulator coopmat<Accum, gl_ScopeSubgroup, MMA_M, MMA_N, gl_MatrixUseAccumulator>

const uint A_MMA_ROWS = MMA_M, B_MMA_ROWS = MMA_N;
const bool A_IS_LEFT = true, B_IS_LEFT = false;

// The size of an operand in shared memory, in 16-byte words. An odd stride avoids bank conflicts.
#define STAGED_STRIDE(rows, k_major) ((((k_major) ? TILE_K : (rows)) / MMA_RUN_LENGTH) | 1u)
#define STAGED_SIZE(rows, k_major) (((k_major) ? (rows) : TILE_K) * STAGED_STRIDE(rows, k_major))
