#version 460
// im2col: a contiguous row for each place of a window in an image or a volume, with the window's elements of
// every channel. An invocation writes one word.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/unfold.h"
#include "parts/runs.glsl"

const uint PER_WORD = 4u / TYPE_BYTES(TYPE);

float element(uint index) {
  uint column = take(index, window.x * window.y * window.z * channels);
  uvec4 tap = coordinates(column, window), place = coordinates(first_place + index, places);
  uvec3 from = place.xyz * (steps & 0xffffu) + tap.xyz * (steps >> 16) - padding;
  if (any(greaterThanEqual(from, source_extent))) return 0.0;
  uint offset = place.w * batch_stride + tap.w * channel_stride + from.z * z_stride + from.y * y_stride;
  return load_float(advance(source, offset), from.x);
}

void unfold_word(uint word) {
  Address address = advance(target, 4u * word);
  float first = element(PER_WORD * word);
  if (PER_WORD == 2u && 2u * word + 1u < count) {
    Words(address).at[0] = narrow_pair(vec2(first, element(2u * word + 1u)), TYPE);
  } else {
    store_run(address, vec4(first), TYPE, 1u);
  }
}

MAIN_OVER_ELEMENTS(DIVIDE_UP(count, PER_WORD), unfold_word)
