// The push constants of merge.comp and fixed_point/finish.comp, and their stores of the result.
#include "common/bytes.glsl"

layout(push_constant) uniform Arguments {
  Address marks;
  Address partials;  // Of the first item.
  Address carried;   // Two quads for each row and four columns, or one quad for each row and column.
  Address sinks;     // Zero if there are none.
  Address result;    // Zero before the last round.
  uvec2 element_stride, query_stride, head_stride, batch_stride;
  uint first_item, end_item, row_count;
  uint slot_bytes;
  uint queries, key_heads, group_heads, chunks;
  uint continues;  // An earlier round has left sums.
}
args;

// Stores the first `count` results, which are 1 or 4, as far as the row has columns.
void store_columns(Address row, uint column, vec4 results, uint count) {
  Address first = advance(row, column, args.element_stride);
  bool is_whole = count == 4u && args.element_stride == uvec2(TYPE_BYTES(RESULT_TYPE), 0u) &&
                  column + 4u <= VALUE_DIM && first.x % (4u * TYPE_BYTES(RESULT_TYPE)) == 0u;
  if (is_whole && RESULT_TYPE == TYPE_F32) {
    Words4(first).at[0] = floatBitsToUint(results);
  } else if (is_whole) {
    Words2(first).at[0] = uvec2(narrow_pair(results.xy, RESULT_TYPE), narrow_pair(results.zw, RESULT_TYPE));
  } else {
    for (uint i = 0u; i < min(VALUE_DIM - column, count); ++i) {
      uint bits =
          RESULT_TYPE == TYPE_F32 ? floatBitsToUint(results[i]) : narrow_bits(results[i], RESULT_TYPE);
      store_bytes(advance(first, i, args.element_stride), bits, TYPE_BYTES(RESULT_TYPE));
    }
  }
}
