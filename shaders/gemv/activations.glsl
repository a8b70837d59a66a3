// Loads a GEMV kernel's activations, eight at a time, and applies the part of the norm that does not commute
// with the product. The norm's factor waits for the epilogue, so no workgroup needs a whole token first.
#include "gemm/load/run.glsl"

struct Octet {
  vec4 low, high;
};

// See norm_prescale. The first attempt at an item leaves these for the second.
shared float prescales[TILE_N];
bool is_second_attempt;

float prescale_of(uint column) { return NORM != 0u && is_second_attempt ? prescales[column] : 1.0; }

bool is_aligned(Address address, uint strides) { return (address.x | strides) % 16u == 0u; }

bool activations_are_aligned() {
  return is_aligned(ADDRESS_ARGUMENT(B), ARGUMENT(B_STRIDE) | (IS_ROUTED ? ARGUMENT(TOKEN_STRIDE) : 0u));
}

// An octet past the end of K is read as the last one.
Run load_octet(Address line, uint k, uint type, bool is_wide) {
  uint bytes = 8u * TYPE_BYTES(type);
  Address address = advance(line, min(k, ARGUMENT(K) - 8u) * TYPE_BYTES(type));
  return is_wide ? load_aligned_run(address, 0u, bytes)
                 : load_checked_run(address, bytes, bytes, TYPE_BYTES(type));
}

Octet widened(Run run, uint type) {
  Octet octet;
  UNROLLED(i, 4u) {
    octet.low[i] = run_element(run, i, type);
    octet.high[i] = run_element(run, 4u + i, type);
  }
  return octet;
}

Octet load_norm_weights(uint k) {
  if (NORM != NORM_WEIGHTED) return Octet(vec4(1.0), vec4(1.0));
  return widened(load_octet(ADDRESS_ARGUMENT(NORM_WEIGHTS), k, TYPE_F32, true), TYPE_F32);
}

Octet weighted(Run run, Octet weights, float prescale, bool is_inside, inout float squares) {
  Octet octet = widened(run, B_TYPE);
  if (NORM == 0u) return octet;
  precise vec4 low = octet.low * prescale, high = octet.high * prescale;
  if (is_inside) squares += dot(low, low) + dot(high, high);
  return Octet(low * weights.low, high * weights.high);
}

// As the bits of an f32. A NaN may be passed over.
uint amax_of(Octet octet) {
  vec4 sizes = max(abs(octet.low), abs(octet.high));
  return floatBitsToUint(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
}

// The power of two that brings an amax into [2^13, 2^14), as far as f32 allows, and its reciprocal.
vec2 scale_and_inverse(uint amax) {
  uint exponent = clamp(amax >> 23, 14u, 254u);
  return uintBitsToFloat(uvec2(267u - exponent, exponent - 13u) << 23);
}

#if defined(FORMAT) || defined(MMA_F16) || defined(MMA_BF16)
// Together these give the sum of (scale * products + offset * sum) * inverse over some groups, in an order
// that stays within f32's range. Scales that come from f16 are moderate, so the inverse goes last. A wide
// scale goes last itself, and takes a share of an inverse that is huge.
float add_group(float total, float products, float sum, vec2 scale, float inverse) {
  if (HAS_WIDE_SCALES) {
    const float SHARE = 4294967296.0;
    bool is_huge = abs(inverse) > 1e24;
    precise vec2 scaled = vec2(products, sum) * (is_huge ? inverse / SHARE : inverse);
    products = scaled.x;
    sum = scaled.y;
    scale *= is_huge ? SHARE : 1.0;
  }
  total = fma(products, scale.x, total);
  return HAS_OFFSET ? fma(sum, scale.y, total) : total;
}

float restored(float total, float inverse) { return HAS_WIDE_SCALES ? total : total * inverse; }
#endif
