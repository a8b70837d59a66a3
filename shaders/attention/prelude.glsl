// What both of attention's main kernels include before their own code. main_loop.glsl comes after it.
#include "attention/elements.glsl"
#include "attention/softmax.glsl"
#include "attention/tile.glsl"
#include "formats/dequantize/cache_formats.glsl"

#include "attention/classes.glsl"
#include "attention/scores.glsl"

// The keys or the values of the tile's head.
struct Rows {
  Address first;
  uvec2 stride;
};

#define SIDE(name) KEY_##name
#include "attention/cache.glsl"
#undef SIDE
#define SIDE(name) VALUE_##name
#include "attention/cache.glsl"
#undef SIDE

Rows KEY_rows() {
  return Rows(HEAD_ADDRESS(KEY, args.keys, args.key_strides, tile.key_head),
              uvec2(args.key_strides.row, KEY_ROW_HIGH));
}

Rows VALUE_rows() {
  return Rows(HEAD_ADDRESS(VALUE, args.values, args.value_strides, tile.key_head),
              uvec2(args.value_strides.row, VALUE_ROW_HIGH));
}

// Whether the prefetch can read the cache: in wide loads, and with offsets of 32 bits inside a step.
bool cache_is_aligned() {
  bool is_near = KEY_ROW_HIGH == 0u && VALUE_ROW_HIGH == 0u &&
                 (args.key_strides.row | args.value_strides.row) < 1u << 24;
  return is_near && (KEY_IS_QUANTIZED || IS_ALIGNED(KEY, KEY_DIM, args.keys, args.key_strides)) &&
         (VALUE_IS_QUANTIZED || IS_ALIGNED(VALUE, VALUE_DIM, args.values, args.value_strides));
}

// What the prefetch reads. It has no branch, because NVIDIA's compiler waits for a load where two paths meet.
// If the cache is not aligned it reads the workspace instead, and each step then loads again, with checks.
bool is_aligned;
Rows KEY_source, VALUE_source;

void locate_cache() {
  is_aligned = cache_is_aligned();
  Rows keys = KEY_rows(), values = VALUE_rows();
  // AMD's GPUs multiply four times as fast where the compiler sees that 24 bits are enough.
  uint stride_bits = is_aligned ? 0xffffffu : 0u;
  KEY_source = Rows(is_aligned ? keys.first : args.slots, uvec2(keys.stride.x & stride_bits, 0u));
  VALUE_source = Rows(is_aligned ? values.first : args.slots, uvec2(values.stride.x & stride_bits, 0u));
}

const uint NO_STEP = 0xffffffffu;

bool is_mixed(uint step) { return ((mixed_steps[step / 32u] >> (step % 32u)) & 1u) != 0u; }
uint first_key_of(uint step) { return tile.first_key + step * STEP; }

// Where a row's result goes.
Address result_address(uint row) {
  if (!writes_result()) return advance(slot_address(tile.item), PARTIAL_OFFSET + row * PARTIAL_ROW_BYTES);
  Row at = row_of(row);
  Address query = advance(args.result, tile.batch * query_count() + at.query,
                          key_heads() * group_heads() * VALUE_DIM * 4u);
  return advance(query, at.head * VALUE_DIM * 4u);
}

void store_quad(Address row, uint quad, vec4 values) {
  uvec4 words = floatBitsToUint(values);
  if (args.result.x % 16u == 0u) {
    Words4(row).at[quad] = words;
  } else {
    UNROLLED(i, 4u) Words(row).at[4u * quad + i] = words[i];
  }
}

void store_sums(Address row, uint quad, vec4 sums, float total) {
  store_quad(row, quad, writes_result() ? normalized(sums, total) : sums);
}

void store_summary(Address row, float reference, float total) {
  if (!writes_result()) Words2(row).at[2u * VALUE_QUADS] = floatBitsToUint(vec2(reference, total));
}

// A stopped item's registers. A dispatch that stops or resumes has few items.
Address state_address() {
  uint below = (tile.item - first_item() + 1u) * STATE_BYTES;
  return wide_sum(args.slots, uvec2(0u - below, 0xffffffffu));
}
