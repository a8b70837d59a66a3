// The cooperative-matrix types of a kernel. The build names the file that gives their element type.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_16bit_storage : require
#define HAS_16_BIT_STORAGE

#if defined(UNIT_F16)
#include "gemm/mma/f16.glsl"
#elif defined(UNIT_BF16)
#include "gemm/mma/bf16.glsl"
#elif defined(UNIT_INT8)
#include "gemm/mma/int8.glsl"
#endif

const uint UNIT_ELEMENT_BYTES = TYPE_BYTES(UNIT_TYPE);
const uint UNIT_WORD_LENGTH = 4u / UNIT_ELEMENT_BYTES;
const uint UNIT_RUN_LENGTH = 16u / UNIT_ELEMENT_BYTES;

#define A_Fragment coopmat<UnitElement, gl_ScopeSubgroup, UNIT_M, UNIT_K, gl_MatrixUseA>
#define B_Fragment coopmat<UnitElement, gl_ScopeSubgroup, UNIT_K, UNIT_N, gl_MatrixUseB>
#define Accumulator coopmat<Sum, gl_ScopeSubgroup, UNIT_M, UNIT_N, gl_MatrixUseAccumulator>

const uint A_UNIT = UNIT_M, B_UNIT = UNIT_N;
const bool A_IS_LEFT = true, B_IS_LEFT = false;

// In 16-byte words. An odd pitch puts the lines of a fragment in different banks.
#define STAGED_PITCH(rows, k_major) (((k_major) ? TILE_K : (rows)) / UNIT_RUN_LENGTH | 1u)
#define STAGED_SIZE(rows, k_major) (((k_major) ? (rows) : TILE_K) * STAGED_PITCH(rows, k_major))
