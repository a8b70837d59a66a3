#version 460
// Attention in plain f32 arithmetic, for any device and any cache. Keys and values go straight from memory to
// registers. In each step an invocation has three jobs: it multiplies a segment of one key by all rows, it
// weighs one key for some rows, and it adds some columns of some values to the sums of all rows. The order of
// a row's additions does not depend on ROWS.
#extension GL_GOOGLE_include_directive : require
#include "attention/arguments.glsl"

#include "attention/prelude.glsl"

// The sets of invocations that divide a step's values among them.
layout(constant_id = 38) const uint TEAMS = 1u;

const uint KEY_OCTETS = DIVIDE_UP(KEY_DIM, 8u), SEGMENTS = THREADS / STEP;
const uint OWN_OCTETS = DIVIDE_UP(KEY_OCTETS, SEGMENTS), OWN_ROWS = DIVIDE_UP(ROWS, SEGMENTS);
const uint TEAM_SIZE = THREADS / TEAMS, TEAM_KEYS = STEP / TEAMS,
           OWN_QUADS = DIVIDE_UP(VALUE_QUADS, TEAM_SIZE);

// A weight is at most 1, and a reference moves so that the largest is about 2^WEIGHT_START.
const float WEIGHT_START = -4.0;
// Minus zero, which tells a hidden key from one whose weight has underflowed.
const uint HIDDEN_WEIGHT = 0x80000000u;

// The queries during the loop, and the teams' sums of one row after it.
shared vec4 shared_quads[GREATER(ROWS * 2u * KEY_OCTETS, THREADS* OWN_QUADS)];
shared float segment_dots[ROWS * THREADS];
shared float weights[STEP * ROWS], row_values[ROWS];
shared uint moving_step;  // The last in which a reference had to move.

#define OWN_KEY (THREAD % STEP)
#define OWN_ROW(i) ((i)*SEGMENTS + THREAD / STEP)
#define FOR_OWN_ROWS(i) \
  UNROLLED(i, OWN_ROWS) \
    if (ROWS % SEGMENTS == 0u || OWN_ROW(i) < ROWS)
#define TEAM (THREAD / TEAM_SIZE)
#define OWN_QUAD(c) ((c)*TEAM_SIZE + THREAD % TEAM_SIZE)
#define OWN_OCTET(i) ((i)*SEGMENTS + THREAD % SEGMENTS)
#define WEIGHT(key, row) weights[(key)*ROWS + (row)]

vec4 sums[ROWS * OWN_QUADS];
float references[OWN_ROWS], totals[OWN_ROWS];  // A total adds the weights of every STEP-th key.
Piece key_pieces[OWN_OCTETS], value_pieces[TEAM_KEYS * OWN_QUADS];

void begin_item() {
  if (THREAD == 0u) moving_step = NO_STEP;
}

void clear_sums() {
  UNROLLED(i, ROWS * OWN_QUADS) sums[i] = vec4(0.0);
  UNROLLED(i, OWN_ROWS) {
    references[i] = NO_REFERENCE;
    totals[i] = 0.0;
  }
}

void move_state(bool saves) {
  Words4 state = Words4(advance(state_address(), 16u * THREAD));
  UNROLLED(i, ROWS * OWN_QUADS) {
    if (saves) state.at[i * THREADS] = floatBitsToUint(sums[i]);
    if (!saves) sums[i] = uintBitsToFloat(state.at[i * THREADS]);
  }
  UNROLLED(i, OWN_ROWS) {
    uint place = (ROWS * OWN_QUADS + i) * THREADS;
    if (saves) state.at[place] = floatBitsToUint(vec4(references[i], totals[i], 0.0, 0.0));
    if (!saves) references[i] = uintBitsToFloat(state.at[place].x);
    if (!saves) totals[i] = uintBitsToFloat(state.at[place].y);
  }
}

void begin_queries() {
  [[dont_unroll]] for (uint place = THREAD; place < ROWS * KEY_OCTETS; place += THREADS) {
    Address row = query_address(row_of(place / KEY_OCTETS));
    uint octet = place % KEY_OCTETS;
    Octet loaded;
    if (queries_are_aligned()) {
      loaded = load_octet(row, octet, QUERY_TYPE);
    } else {
      UNROLLED(i, 2u)
        loaded.quad[i] =
            load_checked_quad(row, ELEMENT_STRIDE(QUERY), 8u * octet + 4u * i, KEY_DIM, QUERY_TYPE);
    }
    UNROLLED(i, 2u) shared_quads[2u * place + i] = loaded.quad[i];
  }
}

void end_queries() {}

#define KEY_PIECE_START(i) (8u * min(OWN_OCTET(i), KEY_OCTETS - 1u))
#define VALUE_PIECE_START(i) (4u * min(OWN_QUAD((i) % OWN_QUADS), VALUE_QUADS - 1u))
#define VALUE_CELL(i) (TEAM * TEAM_KEYS + (i) / OWN_QUADS)

void prefetch_keys(uint step) {
  UNROLLED(i, OWN_OCTETS)
    key_pieces[i] =
        KEY_prefetch_piece(KEY_source, first_key_of(step), THREAD / SEGMENTS, KEY_PIECE_START(i), 8u);
}

void prefetch_values(uint step) {
  UNROLLED(i, TEAM_KEYS * OWN_QUADS)
    value_pieces[i] =
        VALUE_prefetch_piece(VALUE_source, first_key_of(step), VALUE_CELL(i), VALUE_PIECE_START(i), 4u);
}

void prefetch(uint step) {
  prefetch_keys(step);
  prefetch_values(step);
}

// One piece at a time, so that this rare route takes few registers.
void load_with_checks(uint step) {
  [[dont_unroll]] for (uint i = 0u; i < OWN_OCTETS; ++i) {
    Piece piece =
        KEY_read_checked_piece(KEY_rows(), first_key_of(step) + THREAD / SEGMENTS, KEY_PIECE_START(i), 8u);
    UNROLLED(j, OWN_OCTETS)
      if (i == j) key_pieces[j] = piece;
  }
  [[dont_unroll]] for (uint i = 0u; i < TEAM_KEYS * OWN_QUADS; ++i) {
    Piece piece =
        VALUE_read_checked_piece(VALUE_rows(), first_key_of(step) + VALUE_CELL(i), VALUE_PIECE_START(i), 4u);
    UNROLLED(j, TEAM_KEYS * OWN_QUADS)
      if (i == j) value_pieces[j] = piece;
  }
}

void multiply_keys() {
  precise float dots[ROWS];
  UNROLLED(row, ROWS) dots[row] = 0.0;
  UNROLLED(i, OWN_OCTETS) {
    if (KEY_OCTETS % SEGMENTS != 0u && OWN_OCTET(i) >= KEY_OCTETS) break;
    Octet key = KEY_widen_piece(key_pieces[i], 8u);
    UNROLLED(h, 2u)
      UNROLLED(row, ROWS) {
        vec4 query = shared_quads[2u * (row * KEY_OCTETS + OWN_OCTET(i)) + h];
        UNROLLED(e, 4u) dots[row] = fma(query[e], key.quad[h][e], dots[row]);
      }
  }
  UNROLLED(row, ROWS) segment_dots[row * THREADS + THREAD] = dots[row];
}

float score_of(uint row, uint step, bool has_bias) {
  precise float dot_product = 0.0;
  UNROLLED(i, SEGMENTS) dot_product += segment_dots[row * THREADS + OWN_KEY * SEGMENTS + i];
  precise float score = capped(dot_product * args.scale);
  if (!has_bias) return score;
  uint key = first_key_of(step) + OWN_KEY, bits = 0u;
  Row at = row_of(row);
  if (has_mask())
    bits =
        load_bits(advance(mask_address(at), min(key, args.key_count - 1u), ELEMENT_STRIDE(MASK)), MASK_TYPE);
  return biased(score, bias_of(at, key, widen_bits(bits, MASK_TYPE)));
}

float scores[OWN_ROWS], own_weights[OWN_ROWS];

void store_weights(uint step) {
  FOR_OWN_ROWS(i) {
    precise float exponent = scores[i] - references[i];
    if (exponent > 0.0) moving_step = step;
    own_weights[i] = exp2(exponent);
    WEIGHT(OWN_KEY, OWN_ROW(i)) =
        uintBitsToFloat(scores[i] == HIDDEN_SCORE ? HIDDEN_WEIGHT : floatBitsToUint(own_weights[i]));
  }
}

void move_references(uint step) {
  FOR_OWN_ROWS(i) segment_dots[OWN_ROW(i) * STEP + OWN_KEY] = scores[i];
  barrier();
  FOR_OWN_ROWS(i) {
    float largest = scores[i];
    [[dont_unroll]] for (uint key = 0u; key < STEP; key += 4u) UNROLLED(e, 4u) largest =
        max(largest, segment_dots[OWN_ROW(i) * STEP + key + e]);
    precise float moved = largest - references[i] > 0.0 ? ceil(largest) - WEIGHT_START : references[i];
    float decay = decay_of(references[i] - moved);
    references[i] = moved;
    totals[i] *= decay;
    if (OWN_KEY == 0u) row_values[OWN_ROW(i)] = decay;
  }
  store_weights(step);
  barrier();
  UNROLLED(i, ROWS * OWN_QUADS) sums[i] *= row_values[i / OWN_QUADS];
}

void add_values(bool has_bias) {
  UNROLLED(i, TEAM_KEYS)
    UNROLLED(c, OWN_QUADS) {
      vec4 value = VALUE_widen_piece(value_pieces[i * OWN_QUADS + c], 4u).quad[0];
      // Zero times a hidden value that is not finite would be NaN. Such a value spoils only the rows that see
      // it.
      if (has_bias && !is_finite(value)) {
        value = vec4(0.0);
        UNROLLED(row, ROWS) {
          if (floatBitsToUint(WEIGHT(TEAM * TEAM_KEYS + i, row)) != HIDDEN_WEIGHT)
            sums[row * OWN_QUADS + c] = vec4(NOT_A_NUMBER);
        }
      }
      UNROLLED(row, ROWS) {
        precise vec4 sum = fma(vec4(WEIGHT(TEAM * TEAM_KEYS + i, row)), value, sums[row * OWN_QUADS + c]);
        sums[row * OWN_QUADS + c] = sum;
      }
    }
}

// The next step's keys and values are loaded into the registers that this one has finished with.
void attend(uint first, uint end) {
  [[dont_unroll]] for (uint step = first; step < end; ++step) {
    uint next = min(step + 1u, end - 1u);
    bool has_bias = is_mixed(step);
    if (!is_aligned) load_with_checks(step);
    multiply_keys();
    prefetch_keys(next);
    barrier();
    FOR_OWN_ROWS(i) scores[i] = score_of(OWN_ROW(i), step, has_bias);
    store_weights(step);
    barrier();
    if (moving_step == step) move_references(step);
    FOR_OWN_ROWS(i) {
      precise float total = totals[i] + own_weights[i];
      totals[i] = total;
    }
    if (has_bias) {
      add_values(true);
    } else {
      add_values(false);
    }
    prefetch_values(next);
  }
}

void finish_item() {
  barrier();
  FOR_OWN_ROWS(i) {
    segment_dots[OWN_ROW(i) * STEP + OWN_KEY] = totals[i];
    if (OWN_KEY == 0u) weights[OWN_ROW(i)] = references[i];
  }
  barrier();
  if (THREAD < ROWS) {
    precise float total = 0.0;
    for (uint key = 0u; key < STEP; ++key) total += segment_dots[THREAD * STEP + key];
    row_values[THREAD] = total;
    if (row_of(THREAD).is_real) store_summary(result_address(THREAD), weights[THREAD], total);
  }
  UNROLLED(row, ROWS) {
    if (tile.first_row + row >= row_count()) break;
    UNROLLED(c, OWN_QUADS) shared_quads[c * THREADS + THREAD] = sums[row * OWN_QUADS + c];
    barrier();
    [[dont_unroll]] for (uint quad = THREAD; quad < VALUE_QUADS; quad += THREADS) {
      precise vec4 sum = vec4(0.0);
      UNROLLED(team, TEAMS)
        sum += shared_quads[quad / TEAM_SIZE * THREADS + team * TEAM_SIZE + quad % TEAM_SIZE];
      store_sums(result_address(row), quad, sum, row_values[row]);
    }
    barrier();
  }
}

#include "attention/main_loop.glsl"
