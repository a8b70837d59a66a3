// The part of gemm/load/scalar_weights.glsl that dequantizes, by the portable definition.

vec4 exact_values(SubBlock sub_block, uint quad) {
#ifdef HAS_FLOAT_VALUES
  // Multiplies by FLOAT_UNIT in the exponent, since a device need not keep an infinity or a NaN.
  uvec4 bits = floatBitsToUint(sub_block_floats(sub_block, quad)), exponents = bits & INFINITY_BITS;
  bvec4 is_normal = lessThan(exponents - 1u, INFINITY_BITS - 1u);
  return uintBitsToFloat(mix(bits, bits + (floatBitsToUint(FLOAT_UNIT) - floatBitsToUint(1.0)), is_normal));
#else
  return vec4((ivec4(sub_block_values(sub_block, quad)) << ivec4(24, 16, 8, 0)) >> 24);
#endif
}

void store_shared_quad(uint stage, uvec2 place, uint quad, vec4 weights) {
  uint k = stage * TILE_K + place.y * SUB_BLOCK_LENGTH + 4u * quad;
  UNROLLED(e, 4u) A_tile[(k + e) * A_STRIDE + place.x / 4u][place.x % 4u] = weights[e];
}

// In place, so that the loop can stay rolled.
void scale_in_shared(uint stage, uvec2 place, vec2 first_scale, vec2 last_scale) {
  [[dont_unroll]] for (uint quad = 0u; quad < 8u; ++quad) {
    uint k = stage * TILE_K + place.y * SUB_BLOCK_LENGTH + 4u * quad;
    vec4 values;
    UNROLLED(e, 4u) values[e] = A_tile[(k + e) * A_STRIDE + place.x / 4u][place.x % 4u];
    vec2 scale = quad < 4u ? first_scale : last_scale;
    values = pinned_product(values, scale.xxxx);
    store_shared_quad(stage, place, quad, HAS_OFFSET ? pinned_sum(values, scale.yyyy) : values);
  }
}

void A_store_shared(uint stage) {
  bool scales_at_once = ROUNDS_TO_NEAREST && !is_redoing;
  UNROLLED(i, A_SUB_BLOCKS) {
    if (!A_owns_sub_block(i)) continue;
    vec2 first_scale = sub_block_scale(A_sub_blocks[i], 0u), last_scale = first_scale;
    if (SUB_BLOCK_SCALES == 2u) last_scale = sub_block_scale(A_sub_blocks[i], 4u);
    track_range(A_range, first_scale.x);
    track_range(A_range, HAS_OFFSET ? first_scale.y : last_scale.x);
    if (HAS_TWO_OFFSETS)
      UNROLLED(part, 2u) track_range(A_range, last_scale[part]);
    UNROLLED(quad, 8u) {
      vec4 values = exact_values(A_sub_blocks[i], quad);
#ifdef HAS_FLOAT_VALUES
      // Finite values are within the guard's margins, from 2^-16 to 2^16. Any other fails the guard.
      if (any(equal(floatBitsToUint(values) & INFINITY_BITS, INFINITY_BITS)))
        A_range.largest = INFINITY_BITS.x;
#endif
      vec2 scale = quad < 4u ? first_scale : last_scale;
      if (ROUNDS_TO_NEAREST && scales_at_once) {
        values = device_product(values, scale.xxxx);
        if (HAS_OFFSET) values = device_sum(values, scale.yyyy);
      }
      store_shared_quad(stage, A_sub_block_place(i), quad, values);
    }
    if (!scales_at_once) scale_in_shared(stage, A_sub_block_place(i), first_scale, last_scale);
  }
}
