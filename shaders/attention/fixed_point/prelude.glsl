// What the fixed-point kernels and their pack pass include first.
#include "attention/arguments.glsl"

#include "attention/fixed_point/definition.glsl"
#include "pinned/division.glsl"

#define widen_f16_pair(word) widen_pair(word, TYPE_F16)
#include "attention/prelude.glsl"
#undef widen_f16_pair

#include "attention/fixed_point/rounding.glsl"
