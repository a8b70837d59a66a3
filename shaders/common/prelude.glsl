// What the GEMM kernels and their passes include first.
#include "common/language.glsl"

#include "common/constants.glsl"
#include "common/types.glsl"
#ifdef PORTABLE
#include "pinned/conversions.glsl"
#include "pinned/arithmetic.glsl"
#else
#include "common/conversions.glsl"
#endif
