// IEEE 754 binary32 arithmetic in integer code (soft float), to nearest even, on the bits of four numbers at
// once. The sign of a zero and the bits of a NaN are unspecified: no operation here tells them apart, and the
// epilogue makes them canonical.
const uvec4 SIGN_BIT = uvec4(0x80000000u), INFINITY_BITS = uvec4(0x7f800000u), NAN_BITS = uvec4(0x7fc00000u);

// A finite magnitude is its significand times two to its exponent.
uvec4 significands_of(uvec4 magnitudes) {
  return (magnitudes & 0x7fffffu) | (min(magnitudes >> 23, 1u) << 23);
}
ivec4 exponents_of(uvec4 magnitudes) { return ivec4(max(magnitudes >> 23, 1u)) - 150; }

// Significands are below 2^31. One that is inexact has its lowest bit set, and is at least 2^28.
uvec4 nearest_magnitudes(uvec4 significands, ivec4 exponents) {
  ivec4 msb = findMSB(significands | 1u), fields = min(exponents + msb + 127, 255);
  uvec4 aligned = significands << (30 - msb), wanted = uvec4(7 + max(1 - fields, 0)),
        shift = min(wanted, 31u);
  uvec4 rounded = (aligned + (uvec4(1u) << (shift - 1u)) - 1u + ((aligned >> shift) & 1u)) >> shift;
  // The implicit one, and a carry out of the rounding, add to the exponent's field.
  uvec4 bits = min((uvec4(max(fields - 1, 0)) << 23) + rounded, INFINITY_BITS);
  return bits * min(significands, 1u) * uvec4(equal(wanted, shift));
}

uvec4 integer_product(uvec4 x, uvec4 y) {
  uvec4 larger = max(x & ~SIGN_BIT, y & ~SIGN_BIT), smaller = min(x & ~SIGN_BIT, y & ~SIGN_BIT);
  uvec4 left = significands_of(larger), right = significands_of(smaller);
  ivec4 left_shift = 31 - findMSB(left | 1u), right_shift = 30 - findMSB(right | 1u);
  uvec4 high, low;
  umulExtended(left << left_shift, right << right_shift, high, low);
  uvec4 finite = nearest_magnitudes(
      high | min(low, 1u), exponents_of(larger) + exponents_of(smaller) - left_shift - right_shift + 32);
  uvec4 special = mix(larger, NAN_BITS, equal(smaller, uvec4(0u)));
  return ((x ^ y) & SIGN_BIT) | mix(special, finite, lessThan(larger, INFINITY_BITS));
}

uvec4 integer_sum(uvec4 x, uvec4 y) {
  uvec4 larger = max(x & ~SIGN_BIT, y & ~SIGN_BIT), smaller = min(x & ~SIGN_BIT, y & ~SIGN_BIT);
  uvec4 signs = mix(y, x, equal(x & ~SIGN_BIT, larger)) & SIGN_BIT;
  bvec4 subtracts = greaterThanEqual(x ^ y, SIGN_BIT);
  ivec4 gap = min(exponents_of(larger) - exponents_of(smaller), 31);
  uvec4 lesser = significands_of(smaller) << 6, aligned = lesser >> gap;
  aligned |= uvec4(notEqual(aligned << gap, lesser));
  uvec4 finite = nearest_magnitudes((significands_of(larger) << 6) + mix(aligned, 0u - aligned, subtracts),
                                    exponents_of(larger) - 6);
  uvec4 special = mix(larger, mix(larger, NAN_BITS, subtracts), equal(smaller, INFINITY_BITS));
  return signs | mix(special, finite, lessThan(larger, INFINITY_BITS));
}

uvec4 integer_conversion(ivec4 integers) {
  uvec4 signs = uvec4(integers) & SIGN_BIT, sizes = mix(uvec4(integers), 0u - uvec4(integers), bvec4(signs));
  return signs | nearest_magnitudes(sizes >> (sizes >> 31), ivec4(sizes >> 31));
}
