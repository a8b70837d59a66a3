// Ranks the columns of a block by counting those that come before each. Ties keep their order.
#include "sort_keys.glsl"

shared uvec4 keys[MOST_COLUMNS / 4u];
uint columns;  // Of the block.

void set_keys(uint quad, vec4 values) {
  uvec4 four;
  UNROLLED(i, 4u) four[i] = 4u * quad + i < columns ? sort_key(values[i], is_descending != 0u) : ~0u;
  keys[quad] = four;
}

float value_of(uint column) {
  uint key = keys[column / 4u][column % 4u] ^ (is_descending != 0u ? ~0u : 0u);
  return uintBitsToFloat((key >> 31) != 0u ? key & 0x7fffffffu : ~key);
}

uint rank_of(uint column) {
  uvec4 key = uvec4(keys[column / 4u][column % 4u]), before = uvec4(0u);
  for (uint quad = 0u; quad < DIVIDE_UP(columns, 4u); ++quad) {
    uvec4 is_earlier = uvec4(lessThan(4u * quad + uvec4(0u, 1u, 2u, 3u), uvec4(column)));
    before += uvec4(lessThan(keys[quad], key)) + uvec4(equal(keys[quad], key)) * is_earlier;
  }
  return before.x + before.y + before.z + before.w;
}
