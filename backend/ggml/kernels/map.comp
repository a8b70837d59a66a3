#version 460
// Elementwise operations and copies: d = function(a, b), at any strides. b is repeated to d's shape.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/map.h"
#include "parts/arithmetic.glsl"
#include "parts/runs.glsl"

#define first_parameter intBitsToFloat(first_integer)
#define second_parameter intBitsToFloat(second_integer)

#ifdef PORTABLE
#define MAP_FUNCTION(number, name, expression) const uint name = uint(number);
#include "interfaces/map_functions.h"
#else
#include "parts/loose_functions.glsl"
#endif

vec4 function_of(vec4 x, vec4 y, ivec4 column, ivec4 row) {
#ifdef PORTABLE
#define PORTABLE_FUNCTION(name, expression) \
  if (FUNCTION == name) return expression;
#include "interfaces/portable_functions.h"
#else
#define MAP_FUNCTION(number, name, expression) \
  if (FUNCTION == uint(number)) return expression;
#include "interfaces/map_functions.h"
#endif
  return x;
}

const bool IS_RAW = D_TYPE >= ONE_BYTE;

void map_run(uint run) {
  uvec4 at = coordinates(run, extent);
  Address target = locate(d, d_stride, at);
  vec4 x = vec4(0.0), y = vec4(0.0);
  if (INPUTS == ONLY_A || INPUTS == A_AND_B || INPUTS == A_TIMES_B)
    x = load_run(locate(a, a_stride, at), A_TYPE, WIDTH);
  if (INPUTS != ONLY_A && INPUTS != NO_INPUT) {
    uvec4 from = at;
    if (INPUTS == RESHAPE) from = coordinates(run, b_extent.xyz);
    UNROLLED(axis, 4u) from[axis] = wrapped(from[axis], b_extent[axis]);
    Address source = locate(b, b_stride, from);
    if (IS_RAW) {
      store_bytes(target, Words(containing_word(source)).at[0] >> (8u * (source.x & 3u)),
                  D_TYPE - ONE_BYTE + 1u);
      return;
    }
    y = load_run(source, B_TYPE, WIDTH);
  }
  if (INPUTS == COPY || INPUTS == RESHAPE) x = y;
  x = function_of(x, y, int(at.x * WIDTH) + ivec4(0, 1, 2, 3), ivec4(at.y));
  if (INPUTS == A_TIMES_B) x = product_of(x, y);
  // Function 0 is the identity, which may be moving integers.
  store_run(target, FUNCTION == 0u ? x : as_stored(x), D_TYPE, WIDTH);
}

MAIN_OVER_ELEMENTS(run_count, map_run)
