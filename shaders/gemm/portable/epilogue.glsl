// The epilogue of gemm/epilogue/epilogue.glsl, by the portable definition.
#include "gemm/portable/activation.glsl"

vec4 portable_results(Destination to, Quad quad) {
  vec4 row_scales, column_scales, bias;
  UNROLLED(i, 4u) {
    uvec2 place = place_in(quad, i);
    if (HAS_ROW_SCALES && to.has_k)
      row_scales[i] = load_element(advance(to.row_scales, row_at(place), 4u), TYPE_F32);
    if (HAS_COLUMN_SCALES && to.has_k)
      column_scales[i] = load_element(advance(to.column_scales, column_at(place), 4u), TYPE_F32);
    if (BIAS != BIAS_NONE) bias[i] = load_element(bias_address(to, place), BIAS_TYPE);
  }

  vec4 values = vec4(0.0);
  if (to.has_k) {
#ifdef ACCUMULATE_I32
    values = pinned_conversion(quad.sums);
#else
    values = quad.sums;
#endif
    if (to.alpha.x != floatBitsToUint(1.0)) values = pinned_product(values, vec4(scalar_argument(to.alpha)));
    if (HAS_ROW_SCALES) values = pinned_product(values, row_scales);
    if (HAS_COLUMN_SCALES) values = pinned_product(values, column_scales);
  }
  if (reads_c(to)) values = pinned_sum(values, pinned_product(vec4(scalar_argument(to.beta)), quad.values));
  if (BIAS != BIAS_NONE) values = pinned_sum(values, bias);
  return pinned_activation(values);
}
