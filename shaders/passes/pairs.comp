#version 460
// Rewrites f32 operands as the pairs of f16 of gemm/load/pair_order.glsl. An item is one block of rows, which
// it reads twice: for their scales, and then to split them. One dispatch takes A's blocks and then B's.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#define PACKS_BOTH_SIDES
#include "passes/pack_work.glsl"
#include "gemm/load/pair_order.glsl"
#include "gemm/load/run.glsl"
#include "gemm/mma/matrix_unit.glsl"

// The high halves of a step, then the low ones.
shared uvec4 arena[2u * GREATER(STAGED_SIZE(TILE_M, A_K_MAJOR), STAGED_SIZE(TILE_M, B_K_MAJOR))];
// Of each row: the bits of its largest magnitude, and the count of its large elements.
shared uint tops[TILE_M], large_counts[TILE_M];

const int SCALED_TOP_EXPONENT = 14;
// After scaling: within 2^7 of the row's largest.
const float LEAST_LARGE = 256.0;
// Within this, two scales and a sum cannot overflow together.
const int MOST_EXPONENT = 50;

int top_exponent(uint row) { return int(tops[row] >> 23) - 127; }

float power_of_two(int exponent) { return uintBitsToFloat(uint(exponent + 127) << 23); }

int scale_exponent(uint row) {
  return clamp(top_exponent(row), -MOST_EXPONENT, MOST_EXPONENT) - SCALED_TOP_EXPONENT;
}

// A row of zeros loses nothing. One with an infinity or a NaN is out of range.
uint large_count(uint row) {
  return tops[row] == 0u ? args.depth : abs(top_exponent(row)) <= MOST_EXPONENT ? large_counts[row] : 0u;
}

// The high word and the low word. The first is rounded in integer code, as a conversion may truncate.
uvec2 split(vec2 values) {
  uint high = round_to_unit(uintBitsToFloat(floatBitsToUint(values) + 0x1000u & ~0x1fffu));
  precise vec2 rest = values - vec2(unit_elements(high));
  return uvec2(high, round_to_unit(rest));
}

void write_record(Address record, uint rows) {
  if (THREAD < TILE_M) Words(record).at[THREAD] = floatBitsToUint(power_of_two(scale_exponent(THREAD)));
  if (THREAD != 0u) return;
  uint least = args.depth;
  for (uint row = 0u; row < rows; ++row) least = min(least, large_count(row));
  Words(record).at[PAIR_BLOCK_ROWS] = least;
}

#define SIDE(name) A_##name
#include "gemm/store/pair_block.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/store/pair_block.glsl"
#undef SIDE

void take_item(uint item) {
  uint index = args.first_item + item;
  if (THREAD < TILE_M) tops[THREAD] = large_counts[THREAD] = 0u;
  barrier();
  if (index < args.first_b_item) {
    A_split_block(args.side, index);
  } else {
    B_split_block(args.b_side, index - args.first_b_item);
  }
}

#include "passes/pass_main.glsl"
