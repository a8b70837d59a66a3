// At the batch level, an epilogue adds as IEEE 754 does even where the device flushes subnormals. So a fused
// residual or bias has the bits of an addition by itself.

// From 2^-100 up, a float is not moved by a subnormal, and cancels to none.
bool are_tiny(float x, float y) {
  return max(floatBitsToUint(x) << 1, floatBitsToUint(y) << 1) - 1u < (27u << 24) - 1u;
}

// A tiny number times 2^64, which is normal.
float lifted(float x) {
  uint bits = floatBitsToUint(x), size = bits & 0x7fffffffu;
  if (size != 0u) size = size >= 1u << 23 ? size + (64u << 23) : floatBitsToUint(float(size)) - (85u << 23);
  return uintBitsToFloat(size | (bits & 0x80000000u));
}

// x + factor * y. Only a factor of one keeps a subnormal y.
float sum_with_subnormals(float x, float factor, float y) {
  precise float product = factor * y, sum = x + product;
  y = uintBitsToFloat(factor == 1.0 ? floatBitsToUint(y) : floatBitsToUint(product));
  if (!are_tiny(x, y)) return sum;
  sum = lifted(x) + lifted(y);
  uint size = floatBitsToUint(sum) & 0x7fffffffu;
  size = size >= 65u << 23 ? size - (64u << 23) : uint(uintBitsToFloat(size + (85u << 23)));
  return uintBitsToFloat(size | (floatBitsToUint(sum) & 0x80000000u));
}
