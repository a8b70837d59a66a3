#version 460
// Rotary position embedding of heads. It may first normalise and weight each head, and may write each token
// to the row of a cache that an index gives.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/rope.h"
#include "parts/turns.glsl"
#include "parts/widen.glsl"
#ifdef PORTABLE
#include "parts/team_rows.glsl"
#include "pinned/team.glsl"
#else
#include "parts/team.glsl"
#endif

Address source_row, target_row;
ivec4 own_positions;
float norm_scale;

vec2 load_couple(Address row, uint couple, uint type) {
  if (type == TYPE_F32) return vec2(load_float(row, 2u * couple), load_float(row, 2u * couple + 1u));
  return stored_pair(Words(row).at[couple], type);
}

void store_couple(uint couple, vec2 x) {
  if (TARGET_TYPE == TYPE_F32) {
    Words(target_row).at[2u * couple] = floatBitsToUint(x.x);
    Words(target_row).at[2u * couple + 1u] = floatBitsToUint(x.y);
  } else {
    Words(target_row).at[couple] = narrow_pair(x, TARGET_TYPE);
  }
}

// The position that goes with a frequency, and the power of theta's scale.
ivec2 position_and_power(uint frequency) {
  if (POSITIONS == ONE_POSITION) return ivec2(own_positions.x, frequency);
  uvec4 lengths = uvec4(halves_of(FIRST_SECTIONS), halves_of(LAST_SECTIONS));
  uvec4 starts = uvec4(0u, lengths.x, lengths.x + lengths.y, lengths.x + lengths.y + lengths.z);
  uint place = frequency % (starts.w + lengths.w);
  uint section = uint(place >= starts.y) + uint(place >= starts.z) + uint(place >= starts.w);
  if (POSITIONS == INTERLEAVED) section = place < 3u * lengths[place % 3u] ? place % 3u : 3u;
  return ivec2(own_positions[section], POSITIONS == SECTIONS_ANEW ? place - starts[section] : frequency);
}

#ifdef PORTABLE
#include "parts/portable_rotation.glsl"
#else
#include "parts/rotation.glsl"
#endif

vec2 input_couple(uint couple) {
  vec2 x = load_couple(source_row, couple, SOURCE_TYPE);
  return IS_NORMALISED != 0u ? normalised(x, load_couple(weights, couple, TYPE_F32)) : x;
}

// One invocation reads and writes both partners, so the target may be the source.
void turn_row(uint couples) {
  uint first = halves_of(span).x, count = halves_of(span).y, partner = IS_NEOX != 0u ? count / 2u : 0u;
  for (uint place = MEMBER; place < couples - partner; place += TEAM) {
    uint within = place - first;
    bool turns = within < count - partner;
    uint couple = turns || place < first ? place : place + partner;
    vec2 x = input_couple(couple);
    if (turns && IS_NEOX != 0u) {
      vec2 y = input_couple(couple + partner);
      vec2 even = turned(vec2(x.x, y.x), 2u * within), odd = turned(vec2(x.y, y.y), 2u * within + 1u);
      store_couple(couple + partner, vec2(even.y, odd.y));
      x = vec2(even.x, odd.x);
    } else if (turns) {
      x = turned(x, within);
    }
    store_couple(couple, x);
  }
}

void main() {
  uint couples = halves_of(couples_and_heads).x, heads = halves_of(couples_and_heads).y;
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), heads, tokens);
    source_row = row_address(source, at);
    UNROLLED(axis, POSITIONS == ONE_POSITION ? 1u : 4u)
      own_positions[axis] = int(Words(positions).at[axis * tokens + at.y]);
    if (INDEX_WORDS != 0u) {
      Words index = Words(advance(indices, 4u * INDEX_WORDS * at.y));
      at.y = index.at[0];
      is_real = is_real && at.y < target.stride3;
      if (INDEX_WORDS == 2u) is_real = is_real && index.at[1] == 0u;
    }
    target_row = row_address(target, at);
    if (IS_NORMALISED != 0u) norm_scale = norm_factor_of(couples);
    if (is_real) turn_row(couples);
  }
  leave_mark(work.marks);
}
