// Packed int8 dot products, and the sub-block that they take: 32 signed bytes and two float factors.
#extension GL_EXT_integer_dot_product : require

struct Int8SubBlock {
  uvec4 values[2];
  vec2 factors;
  vec2 half_terms;  // With HAS_TWO_OFFSETS, for each half: the weights' offset, or the sum of the
                    // activations' bytes.
};

int add_dots(uvec4 a, uvec4 b, int sum) {
#ifdef PORTABLE
  // The portable level quantizes activations whenever it may, so this must run on any device.
  if (!HAS_DOT_PRODUCT) {
    ivec4 x = ivec4(a), y = ivec4(b);
    ivec4 products = ((x << 24) >> 24) * ((y << 24) >> 24) + ((x << 16) >> 24) * ((y << 16) >> 24) +
                     ((x << 8) >> 24) * ((y << 8) >> 24) + (x >> 24) * (y >> 24);
    return sum + products.x + products.y + products.z + products.w;
  }
#endif
  UNROLLED(i, 4u) sum += dotPacked4x8EXT(int(a[i]), int(b[i]));
  return sum;
}
