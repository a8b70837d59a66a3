#version 460
// Fixed-point attention in plain integer arithmetic, for any device. It rounds the cache as it reads it. In a
// step an invocation has the three jobs of attention/scalar.comp: a segment of one key for all rows, one key
// for some rows, and some columns of some values for all rows.
#extension GL_GOOGLE_include_directive : require
#include "attention/fixed_point/prelude.glsl"

#include "attention/fixed_point/weights.glsl"

#include "attention/fixed_point/results.glsl"

// The sets of invocations that divide a step's values among them.
layout(constant_id = 38) const uint TEAMS = 1u;

const uint SEGMENTS = THREADS / STEP, STAGED_OCTETS = KEY_ROW_OCTETS, OWN_ROWS = DIVIDE_UP(ROWS, SEGMENTS);
const uint KEY_OWN_OCTETS = DIVIDE_UP(KEY_ROW_OCTETS, SEGMENTS),
           VALUE_OWN_OCTETS = DIVIDE_UP(VALUE_ROW_OCTETS, SEGMENTS);
const uint TEAM_SIZE = THREADS / TEAMS, TEAM_KEYS = STEP / TEAMS,
           OWN_QUADS = DIVIDE_UP(VALUE_QUADS, TEAM_SIZE);

shared ivec4 queries[ROWS * 2u * KEY_ROW_OCTETS];
shared uvec2 segment_amaxes[THREADS], key_terms[STEP];
// A 512th of a segment's dot product, and the remainder.
shared ivec2 segment_dots[ROWS * THREADS];
// Each weight's three signed bytes.
shared uint weights[STEP * ROWS];
shared uint shared_sums[ROWS * VALUE_QUADS * 8u];

#define OWN_KEY (THREAD % STEP)
#define OWN_ROW(i) ((i)*SEGMENTS + THREAD / STEP)
#define FOR_OWN_ROWS(i) \
  UNROLLED(i, OWN_ROWS) \
    if (ROWS % SEGMENTS == 0u || OWN_ROW(i) < ROWS)
#define OWN_OCTET(i) ((i)*SEGMENTS + THREAD % SEGMENTS)
#define OWN_QUAD(c) ((c)*TEAM_SIZE + THREAD % TEAM_SIZE)
#define VALUE_CELL(i) (THREAD / TEAM_SIZE * TEAM_KEYS + (i) / OWN_QUADS)
#define OCTET_START(side, i) (8u * min(OWN_OCTET(i), side##_ROW_OCTETS - 1u))
#define QUAD_START(i) (4u * min(OWN_QUAD((i) % OWN_QUADS), VALUE_QUADS - 1u))

// The values are read by segments for their amax, and by columns for the sums.
Piece key_pieces[KEY_OWN_OCTETS], value_pieces[VALUE_OWN_OCTETS], column_pieces[TEAM_KEYS * OWN_QUADS];
float scores[OWN_ROWS];
Maxima maxima[OWN_ROWS];
uvec2 totals[OWN_ROWS];
// A sum is 256 * high + low. The host keeps a chunk so short that neither overflows.
ivec4 high_sums[ROWS * OWN_QUADS], low_sums[ROWS * OWN_QUADS];

void begin_item() {
  locate_cache();
  for (uint i = THREAD; i < ROWS * VALUE_QUADS * 8u; i += THREADS) shared_sums[i] = 0u;
}

void stage_query(uint row, uint octet, ivec4 integers[2]) {
  UNROLLED(i, 2u) queries[2u * (row * KEY_ROW_OCTETS + octet) + i] = integers[i];
}

#define PREFETCH(side, pieces, count, cell, start, length) \
  UNROLLED(i, count) pieces[i] = side##_prefetch_piece(side##_source, first_key_of(step), cell, start, length)
// One piece at a time, so that this rare route takes few registers.
#define LOAD_WITH_CHECKS(side, pieces, count, cell, start, length)                                      \
  [[dont_unroll]] for (uint i = 0u; i < (count); ++i) {                                                 \
    Piece piece = side##_read_checked_piece(side##_rows(), first_key_of(step) + (cell), start, length); \
    UNROLLED(j, count)                                                                                  \
      if (i == j) pieces[j] = piece;                                                                    \
  }

void prefetch(uint step) {
  PREFETCH(KEY, key_pieces, KEY_OWN_OCTETS, THREAD / SEGMENTS, OCTET_START(KEY, i), 8u);
  PREFETCH(VALUE, value_pieces, VALUE_OWN_OCTETS, THREAD / SEGMENTS, OCTET_START(VALUE, i), 8u);
}

void multiply_keys(uint field) {
  // The whole product wraps, and what it has beyond the high bytes' does not.
  ivec2 dots[ROWS];
  UNROLLED(row, ROWS) dots[row] = ivec2(0);
  UNROLLED(i, KEY_OWN_OCTETS) {
    if (KEY_ROW_OCTETS % SEGMENTS != 0u && OWN_OCTET(i) >= KEY_ROW_OCTETS) break;
    UNROLLED(h, 2u) {
      ivec4 key = KEY_integers_of(key_pieces[i], 8u, h, field);
      UNROLLED(row, ROWS) {
        ivec4 query = queries[2u * (row * KEY_ROW_OCTETS + OWN_OCTET(i)) + h];
        UNROLLED(e, 4u) dots[row] += ivec2(query[e] >> 8, query[e]) * key[e];
      }
    }
  }
  UNROLLED(row, ROWS) {
    int rest = dots[row].y - ((dots[row].x >> 1) << 9);
    segment_dots[row * THREADS + THREAD] = ivec2((dots[row].x >> 1) + (rest >> 9), rest & 511);
  }
}

void find_scores(uint step, uint next) {
  if (!is_aligned) {
    LOAD_WITH_CHECKS(KEY, key_pieces, KEY_OWN_OCTETS, THREAD / SEGMENTS, OCTET_START(KEY, i), 8u)
    LOAD_WITH_CHECKS(VALUE, value_pieces, VALUE_OWN_OCTETS, THREAD / SEGMENTS, OCTET_START(VALUE, i), 8u)
  }
  uint key = first_key_of(step) + OWN_KEY, mask_bits[OWN_ROWS];
  bool has_bias = is_mixed(step);
  FOR_OWN_ROWS(i) {
    Address line =
        advance(mask_address(row_of(OWN_ROW(i))), min(key, args.key_count - 1u), ELEMENT_STRIDE(MASK));
    mask_bits[i] = load_bits(has_bias && has_mask() ? line : args.slots, MASK_TYPE);
  }
  uvec2 amaxes = uvec2(0u);
  UNROLLED(i, KEY_OWN_OCTETS) amaxes.x = max(amaxes.x, KEY_amax_of(key_pieces[i]));
  UNROLLED(i, VALUE_OWN_OCTETS) amaxes.y = max(amaxes.y, VALUE_amax_of(value_pieces[i]));
  segment_amaxes[THREAD] = amaxes;
  barrier();
  UNROLLED(i, SEGMENTS) amaxes = max(amaxes, segment_amaxes[THREAD - THREAD % SEGMENTS + i]);
  if (THREAD % SEGMENTS == 0u) key_terms[THREAD / SEGMENTS] = key_terms_of(amaxes);
  multiply_keys(field_of(amaxes.x, LEAST_FIELD));
  prefetch(next);
  barrier();
  FOR_OWN_ROWS(i) {
    ivec2 parts = ivec2(0);
    UNROLLED(segment, SEGMENTS) parts += segment_dots[OWN_ROW(i) * THREADS + OWN_KEY * SEGMENTS + segment];
    vec4 score = scores_of(ivec4(parts.x + (parts.y >> 9)), key_terms[OWN_KEY].xxxx, query_unit(OWN_ROW(i)));
    if (has_bias)
      score = with_biases(score, row_of(OWN_ROW(i)), uvec4(key),
                          vec4(widen_bits(has_mask() ? mask_bits[i] : 0u, MASK_TYPE)));
    scores[i] = score.x;
  }
}

void begin_maxima() {
  UNROLLED(i, OWN_ROWS) maxima[i] = Maxima(0);
}

void take_maxima(uint step, uint next) {
  find_scores(step, next);
  FOR_OWN_ROWS(i) maxima[i] = with_scores(maxima[i], vec4(scores[i]), ivec4(key_terms[OWN_KEY].y));
}

void end_maxima() { FOR_OWN_ROWS(i) publish_maxima(OWN_ROW(i), maxima[i]); }

void begin_sums() {
  UNROLLED(i, OWN_ROWS) totals[i] = uvec2(0u);
  UNROLLED(i, ROWS * OWN_QUADS) high_sums[i] = low_sums[i] = ivec4(0);
}

void take_sums(uint step, uint next, bool is_scored) {
  PREFETCH(VALUE, column_pieces, TEAM_KEYS * OWN_QUADS, VALUE_CELL(i), QUAD_START(i), 4u);
  if (!is_scored) find_scores(step, next);
  FOR_OWN_ROWS(i) {
    uvec4 plain,
        weight = weights_of(vec4(scores[i]), ivec4(key_terms[OWN_KEY].y), references_of(OWN_ROW(i)), plain);
    totals[i] = wide_sum(totals[i], uvec2(plain.x, 0u));
    weights[OWN_KEY * ROWS + OWN_ROW(i)] = (weight.x + 0x8080u) ^ 0x8080u;
  }
  barrier();
  if (!is_aligned)
    LOAD_WITH_CHECKS(VALUE, column_pieces, TEAM_KEYS * OWN_QUADS, VALUE_CELL(i), QUAD_START(i), 4u)
  UNROLLED(i, TEAM_KEYS * OWN_QUADS) {
    ivec4 value = VALUE_integers_of(column_pieces[i], 4u, 0u, min(key_terms[VALUE_CELL(i)].y, 255u));
    ivec4 high_bytes = (value + 0x80) >> 8;
    UNROLLED(row, ROWS) {
      int digits = int(weights[VALUE_CELL(i) * ROWS + row]);
      uint place = row * OWN_QUADS + i % OWN_QUADS;
      high_sums[place] += (digits >> 16) * value;
      low_sums[place] += bitfieldExtract(digits, 8, 8) * value + bitfieldExtract(digits, 0, 8) * high_bytes;
    }
  }
}

void publish_totals() {
  FOR_OWN_ROWS(i)
  ADD_ATOMICALLY(row_totals, 2u * OWN_ROW(i), totals[i])
  // Each sum is kept as its bits from 16 on and those below, which need no carry.
  UNROLLED(place, ROWS * OWN_QUADS) {
    uint quad = OWN_QUAD(place % OWN_QUADS), row = place / OWN_QUADS;
    ivec4 above = (high_sums[place] >> 8) + (low_sums[place] >> 16);
    ivec4 below = ((high_sums[place] & 0xff) << 8) + (low_sums[place] & 0xffff);
    if (quad >= VALUE_QUADS) continue;
    UNROLLED(e, 4u) {
      atomicAdd(shared_sums[(8u * row + e) * VALUE_QUADS + quad], uint(above[e]));
      atomicAdd(shared_sums[(8u * row + 4u + e) * VALUE_QUADS + quad], uint(below[e]));
    }
  }
}

void finish_sums() {
  [[dont_unroll]] for (uint place = THREAD; place < ROWS * VALUE_DIM; place += THREADS) {
    uint row = place / VALUE_DIM, column = place % VALUE_DIM;
    uint above = (8u * row + column % 4u) * VALUE_QUADS + column / 4u;
    emit_sum(
        row, column,
        wide_sum(wide_of(int(shared_sums[above]), 16), uvec2(shared_sums[above + 4u * VALUE_QUADS], 0u)));
  }
}

#include "attention/fixed_point/main_loop.glsl"
