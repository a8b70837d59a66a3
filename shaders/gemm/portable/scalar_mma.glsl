// The arithmetic of gemm/mma/scalar.glsl, by the portable definition.

// The product of two 16-bit floats is exact, and the guard shows it to be finite, so fusing changes nothing.
#ifdef FORMAT
const bool PRODUCTS_ARE_EXACT = false;
#else
const bool PRODUCTS_ARE_EXACT = A_TYPE != TYPE_F32 ? B_TYPE != TYPE_F32 : false;
#endif

vec4 add_products(vec4 a, vec4 b, vec4 sums) {
  if (PRODUCTS_ARE_EXACT) {
    precise vec4 fused = fma(a, b, sums);
    return fused;
  }
  return device_sum(sums, device_product(a, b));
}

#undef MULTIPLY_ADD
#define MULTIPLY_ADD(a, b, c) add_products(a, b, c)

vec4 redo_step(uint quad, vec4 sums) {
  uint row = quad / FRAGMENTS_N;
  uvec2 corner = corner_of(row / 4u, quad % FRAGMENTS_N) / 4u;
  [[dont_unroll]] for (uint k = 0u; k < TILE_K; ++k) {
    vec4 a = vec4(A_quad(0u, k, corner.x)[row % 4u]);
    sums = pinned_sum(sums, pinned_product(a, B_quad(0u, k, corner.y)));
  }
  return sums;
}
