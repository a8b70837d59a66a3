#version 460
// Rewrites f32 operands in the layout of gemm/layouts/split_f16.glsl. An item is one block of rows, which it
// reads twice: first for their scales, and then to split them. One dispatch takes A's blocks and then B's.
// The module's name is `pairs`.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#define PACKS_BOTH_SIDES
#include "passes/parts/pack_work.glsl"
#include "gemm/layouts/split_f16.glsl"
#include "gemm/load/run.glsl"
#include "gemm/mma/fragments.glsl"

// The high halves of a step, then the low ones.
shared uvec4 shared_memory[2u * GREATER(STAGED_SIZE(TILE_M, A_K_MAJOR), STAGED_SIZE(TILE_M, B_K_MAJOR))];
// For each row: the bits of its amax, and the count of its large elements.
shared uint amaxes[TILE_M], large_counts[TILE_M];

const int SCALED_AMAX_EXPONENT = 14;
// An element is large if, after scaling, it is within a factor of 2^7 of its row's amax.
const float MIN_LARGE = 256.0;
// Within this, two scales and a sum cannot overflow together.
const int MAX_EXPONENT = 50;

int amax_exponent(uint row) { return int(amaxes[row] >> 23) - 127; }

float power_of_two(int exponent) { return uintBitsToFloat(uint(exponent + 127) << 23); }

int scale_exponent(uint row) {
  return clamp(amax_exponent(row), -MAX_EXPONENT, MAX_EXPONENT) - SCALED_AMAX_EXPONENT;
}

// A row of zeros loses nothing. One with an infinity or a NaN is out of range.
uint large_count(uint row) {
  return amaxes[row] == 0u ? args.k : abs(amax_exponent(row)) <= MAX_EXPONENT ? large_counts[row] : 0u;
}

// The high word and the low word. The first is rounded in integer code, as a conversion may truncate.
uvec2 split_to_f16(vec2 values) {
  uint high = round_to_mma_type(uintBitsToFloat((floatBitsToUint(values) + 0x1000u) & ~0x1fffu));
  precise vec2 rest = values - vec2(mma_elements(high));
  return uvec2(high, round_to_mma_type(rest));
}

void write_header(Address header, uint rows) {
  if (THREAD < TILE_M) Words(header).at[THREAD] = floatBitsToUint(power_of_two(scale_exponent(THREAD)));
  if (THREAD != 0u) return;
  uint least = args.k;
  for (uint row = 0u; row < rows; ++row) least = min(least, large_count(row));
  Words(header).at[SPLIT_F16_BLOCK_ROWS] = least;
}

#define SIDE(name) A_##name
#include "passes/parts/split_f16_block.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "passes/parts/split_f16_block.glsl"
#undef SIDE

void process_item(uint item) {
  uint index = args.first_item + item;
  if (THREAD < TILE_M) amaxes[THREAD] = large_counts[THREAD] = 0u;
  barrier();
  if (index < args.first_b_item) {
    A_split_block(args.side, index);
  } else {
    B_split_block(args.b_side, index - args.first_b_item);
  }
}

#include "common/pass_main.glsl"
