#version 460
// Flash attention in plain arithmetic: for generation, and for every case on a device without matrix units.
// For each block of keys, an invocation does three things. It multiplies a segment of one key by all queries,
// computes the score of one query and one key, and adds a quad of some of the values to the accumulators of
// all queries.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "parts/attention.glsl"

const uint SEGMENTS = THREADS / BLOCK, SEGMENT_QUADS = DIVIDE_UP(KEY_QUADS, SEGMENTS);
const uint TEAM_KEYS = BLOCK / VALUE_TEAMS;
// Minus zero, which tells a masked cell from one whose weight has underflowed.
const uint MASKED_WEIGHT = 0x80000000u;

// The queries during the loop, and each team's accumulators after it.
shared vec4 shared_quads[ROWS * GREATER(KEY_QUADS, VALUE_TEAMS* VALUE_QUADS)];
shared float segment_dots[ROWS * THREADS];
shared float scores[ROWS * BLOCK], weights[ROWS * BLOCK], row_values[ROWS];

#define SCORED_ROW min(THREAD / BLOCK, ROWS - 1u)
#define IS_SCORER (THREAD < ROWS * BLOCK)
#define VALUE_QUAD (THREAD % VALUE_QUADS)
#define VALUE_TEAM min(THREAD / VALUE_QUADS, VALUE_TEAMS - 1u)

vec4 accumulators[ROWS];
float peak, total;  // The total is of this invocation's scores alone.

uint load_mask(Address row, uint key) {
  uint bits = 0u;
  if (HAS_MASK != 0u) bits = load_half_word(advance(row, 2u * min(key, key_count - 1u)));
  return key < key_count ? bits : HIDDEN;
}

vec4 load_cached(Address row, uint quad, uint type) {
#ifdef ALL_F16
  return widen_quad(Words2(row).at[quad], TYPE_F16);
#else
  return load_quad(row, quad, type);
#endif
}

void multiply_keys(Address row) {
  vec4 segment[SEGMENT_QUADS];
  UNROLLED(i, SEGMENT_QUADS)
    segment[i] = load_cached(row, min(i * SEGMENTS + THREAD % SEGMENTS, KEY_QUADS - 1u), KEY_TYPE);
  UNROLLED(query, ROWS) {
    float dot_product = 0.0;
    UNROLLED(i, SEGMENT_QUADS) {
      uint quad = i * SEGMENTS + THREAD % SEGMENTS;
      if (KEY_QUADS % SEGMENTS == 0u || quad < KEY_QUADS)
        dot_product += dot(segment[i], shared_quads[query * KEY_QUADS + quad]);
    }
    segment_dots[query * THREADS + THREAD] = dot_product;
  }
}

void weigh(float mask_value, float slope) {
  float dot_product = 0.0;
  UNROLLED(i, SEGMENTS) dot_product += segment_dots[SCORED_ROW * THREADS + THREAD % BLOCK * SEGMENTS + i];
  float score = score_of(dot_product * scale, mask_value, slope), old_peak = peak;
  if (IS_SCORER) scores[THREAD] = score;
  barrier();
  UNROLLED(i, BLOCK) peak = max(peak, scores[SCORED_ROW * BLOCK + i]);
  float weight = weight_of(score, peak), decay = weight_of(old_peak, peak);
  total = total * decay + weight;
  if (IS_SCORER) weights[THREAD] = uintBitsToFloat(score == LOWEST ? MASKED_WEIGHT : floatBitsToUint(weight));
  if (IS_SCORER && THREAD % BLOCK == 0u) row_values[SCORED_ROW] = decay;
}

vec4 quads[TEAM_KEYS];
#define OWN_WEIGHT(query, i) weights[(query)*BLOCK + VALUE_TEAM * TEAM_KEYS + (i)]

bool is_finite(vec4 x) { return all(lessThan(floatBitsToUint(x) << 1, uvec4(0xff000000u))); }

vec4 weighted_quads(uint query) {
  precise vec4 sum = vec4(0.0);
  UNROLLED(i, TEAM_KEYS) sum = fma(vec4(OWN_WEIGHT(query, i)), quads[i], sum);
  return sum;
}

// Zero times a masked value that is not finite would be NaN. Such a value spoils only the queries that see
// it.
void drop_non_finite_quads() {
  UNROLLED(i, TEAM_KEYS) {
    bool is_non_finite = !is_finite(quads[i]);
    if (is_non_finite) quads[i] = vec4(0.0);
    UNROLLED(query, ROWS) {
      if (is_non_finite && floatBitsToUint(OWN_WEIGHT(query, i)) != MASKED_WEIGHT)
        accumulators[query] = vec4(NOT_A_NUMBER);
    }
  }
}

void attend(Tile tile, uint first_key, float mask_value, float slope) {
  uint first_value = VALUE_TEAM * TEAM_KEYS;
  UNROLLED(i, TEAM_KEYS)
    quads[i] = load_cached(value_row(tile, first_key + first_value + i), VALUE_QUAD, VALUE_TYPE);
  multiply_keys(key_row(tile, first_key + THREAD / SEGMENTS));
  barrier();
  weigh(mask_value, slope);
  barrier();
  // A value that is not finite shows in the sum of any query, whatever its weight.
  vec4 first = weighted_quads(0u);
  if (!is_finite(first)) {
    drop_non_finite_quads();
    first = weighted_quads(0u);
  }
  UNROLLED(query, ROWS)
    accumulators[query] =
        fma(accumulators[query], vec4(row_values[query]), query == 0u ? first : weighted_quads(query));
}

void finish(Tile tile) {
  barrier();
  if (THREAD < VALUE_TEAMS * VALUE_QUADS) {
    UNROLLED(query, ROWS) shared_quads[query * VALUE_TEAMS * VALUE_QUADS + THREAD] = accumulators[query];
  }
  if (IS_SCORER) weights[THREAD] = total;
  if (IS_SCORER && THREAD % BLOCK == 0u) row_values[SCORED_ROW] = peak;
  barrier();
  for (uint place = THREAD; place < ROWS * VALUE_QUADS; place += THREADS) {
    uint row = place / VALUE_QUADS, quad = place % VALUE_QUADS;
    vec4 sum = vec4(0.0);
    float row_total = 0.0;
    UNROLLED(i, VALUE_TEAMS) sum += shared_quads[(row * VALUE_TEAMS + i) * VALUE_QUADS + quad];
    UNROLLED(i, BLOCK) row_total += weights[row * BLOCK + i];
    Query query = query_of(tile, row);
    if (query.is_real) store_result(tile, query, quad, sum, row_values[row], row_total);
  }
  barrier();
}

void main() {
  open_voting();
  FOR_EACH_ITEM(item) {
    Tile tile = tile_of(item);
    Query scored = query_of(tile, SCORED_ROW);
    Address masks = mask_row(tile, scored);
    float slope = mask_slope(scored.head, key_heads() * gqa_ratio(), max_bias);
    uint next_mask = load_mask(masks, tile.first_key + THREAD % BLOCK);
    for (uint place = THREAD; place < ROWS * KEY_QUADS; place += THREADS)
      shared_quads[place] = uintBitsToFloat(Words4(query_row(tile, place / KEY_QUADS)).at[place % KEY_QUADS]);
    UNROLLED(query, ROWS) accumulators[query] = vec4(0.0);
    peak = LOWEST;
    total = 0.0;

    for (uint first_key = tile.first_key; first_key < tile.end_key; first_key += BLOCK) {
      uint mask_bits = next_mask;
      next_mask = load_mask(masks, first_key + BLOCK + THREAD % BLOCK);
      if (anyone(mask_bits != HIDDEN)) attend(tile, first_key, stored_halves(mask_bits).x, slope);
    }
    finish(tile);
  }
  leave_mark(work.marks);
}
