// The part of gemm/load/scalar_weights.glsl that decodes, by the portable definition.

vec4 slice_integers(Slice slice, uint quad) {
  return vec4(ivec4(slice_values(slice, quad)) << ivec4(24, 16, 8, 0) >> 24);
}

void publish_quad(uint copy, uvec2 place, uint quad, vec4 weights) {
  uint depth = copy * TILE_K + place.y * SLICE_LENGTH + 4u * quad;
  UNROLLED(e, 4u) A_tile[(depth + e) * A_PITCH + place.x / 4u][place.x % 4u] = weights[e];
}

// In place, so that the loop can stay rolled.
void scale_published_slice(uint copy, uvec2 place, vec2 first_scale, vec2 last_scale) {
  [[dont_unroll]] for (uint quad = 0u; quad < 8u; ++quad) {
    uint depth = copy * TILE_K + place.y * SLICE_LENGTH + 4u * quad;
    vec4 values;
    UNROLLED(e, 4u) values[e] = A_tile[(depth + e) * A_PITCH + place.x / 4u][place.x % 4u];
    vec2 scale = quad < 4u ? first_scale : last_scale;
    values = pinned_product(values, scale.xxxx);
    publish_quad(copy, place, quad, HAS_OFFSET ? pinned_sum(values, scale.yyyy) : values);
  }
}

void A_publish(uint copy) {
  bool scales_at_once = ROUNDS_TO_NEAREST && !is_redoing;
  UNROLLED(i, A_SLICES) {
    if (!A_owns_slice(i)) continue;
    vec2 first_scale = slice_scale(A_slices[i], 0u), last_scale = first_scale;
    if (SLICE_SCALES == 2u) last_scale = slice_scale(A_slices[i], 4u);
    watch(A_range, first_scale.x);
    watch(A_range, HAS_OFFSET ? first_scale.y : last_scale.x);
    UNROLLED(quad, 8u) {
      vec4 values = slice_integers(A_slices[i], quad);
      vec2 scale = quad < 4u ? first_scale : last_scale;
      if (ROUNDS_TO_NEAREST && scales_at_once) {
        values = device_product(values, scale.xxxx);
        if (HAS_OFFSET) values = device_sum(values, scale.yyyy);
      }
      publish_quad(copy, A_slice_place(i), quad, values);
    }
    if (!scales_at_once) scale_published_slice(copy, A_slice_place(i), first_scale, last_scale);
  }
}
