// Loads and stores of f32, f16 and bf16. A run is one element, or a quad: four neighbours that are aligned to
// their size. i32 is moved as if it were f32.
#include "widen.glsl"

uint load_half_word(Address address) {
  return (Words(containing_word(address)).at[0] >> (8u * (address.x & 2u))) & 0xffffu;
}

vec4 widen_quad(uvec2 words, uint type) {
  return vec4(stored_pair(words.x, type), stored_pair(words.y, type));
}

// The elements that a run of one lacks are zero.
vec4 load_run(Address address, uint type, uint width) {
  if (type == TYPE_F32) {
    if (width == 4u) return uintBitsToFloat(Words4(address).at[0]);
    return vec4(load_float(address, 0u), vec3(0.0));
  }
  if (width == 4u) return widen_quad(Words2(address).at[0], type);
  return vec4(stored_pair(load_half_word(address), type).x, vec3(0.0));
}

void store_run(Address address, vec4 values, uint type, uint width) {
  if (type == TYPE_F32) {
    if (width == 4u) Words4(address).at[0] = floatBitsToUint(values);
    if (width == 1u) Words(address).at[0] = floatBitsToUint(values.x);
  } else {
    if (width == 4u)
      Words2(address).at[0] = uvec2(narrow_pair(values.xy, type), narrow_pair(values.zw, type));
    if (width == 1u) store_bytes(address, narrow_bits(values.x, type), 2u);
  }
}

Address run_address(Address row, uint run, uint type, uint width) {
  return advance(row, run * width * TYPE_BYTES(type));
}
