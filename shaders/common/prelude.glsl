// What the GEMM kernels and their passes include first.
#include "common/language.glsl"

#include "common/constants.glsl"
#include "common/types.glsl"
#ifdef PORTABLE
#include "gemm/portable/conversions.glsl"
#include "gemm/portable/pinned.glsl"
#else
#include "common/conversions.glsl"
#endif
