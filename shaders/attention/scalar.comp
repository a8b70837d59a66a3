#version 460
// Attention without matrix units: in plain f32 arithmetic, for any device and any cache, or with DOT2 by dot
// products of pairs of f16. Keys and values go straight from memory to
// registers. In each step an invocation has three jobs: it multiplies a segment of one key by all rows, it
// weighs one key for some rows, and it adds some columns of some values to the sums of all rows. The order of
// a row's additions does not depend on ROWS.
#extension GL_GOOGLE_include_directive : require
#include "attention/arguments.glsl"

#include "attention/prelude.glsl"

// The sets of invocations that divide a step's values among them.
layout(constant_id = 38) const uint TEAMS = 1u;
// Nothing is prefetched, so that the keys and the values take the same registers in turn.
layout(constant_id = 39) const bool LOADS_IN_STEP = false;

const uint KEY_OCTETS = DIVIDE_UP(KEY_DIM, 8u), SEGMENTS = THREADS / STEP;
const uint OWN_OCTETS = DIVIDE_UP(KEY_OCTETS, SEGMENTS), OWN_ROWS = DIVIDE_UP(ROWS, SEGMENTS);
const uint TEAM_SIZE = THREADS / TEAMS, TEAM_KEYS = STEP / TEAMS,
           OWN_QUADS = DIVIDE_UP(VALUE_QUADS, TEAM_SIZE);

// The queries during the loop, and the teams' sums of a few rows after it.
#ifdef DOT2
// With more rows at a time, shared memory would limit the occupancy of AMD's GPUs.
const uint QUERY_QUADS = ROWS * KEY_OCTETS, FINISHED_ROWS = LESSER(ROWS, OWN_QUADS == 1u ? 2u : 1u);
#else
const uint QUERY_QUADS = 2u * ROWS * KEY_OCTETS, FINISHED_ROWS = LESSER(ROWS, OWN_QUADS == 1u ? 4u : 1u);
#endif
shared uvec4 shared_quads[GREATER(QUERY_QUADS, FINISHED_ROWS* OWN_QUADS* THREADS)];
shared float segment_dots[ROWS * THREADS];
shared float row_values[ROWS];
shared uint moving_step;  // The last in which a reference had to move.

#define OWN_KEY (THREAD % STEP)
#define OWN_ROW(i) ((i)*SEGMENTS + THREAD / STEP)
#define FOR_OWN_ROWS(i) \
  UNROLLED(i, OWN_ROWS) \
    if (ROWS % SEGMENTS == 0u || OWN_ROW(i) < ROWS)
#define TEAM (THREAD / TEAM_SIZE)
#define OWN_QUAD(c) ((c)*TEAM_SIZE + THREAD % TEAM_SIZE)
#define OWN_OCTET(i) ((i)*SEGMENTS + THREAD % SEGMENTS)
#define KEY_PIECE_START(i) (8u * min(OWN_OCTET(i), KEY_OCTETS - 1u))
#define VALUE_PIECE_START(i) (4u * min(OWN_QUAD((i) % OWN_QUADS), VALUE_QUADS - 1u))
#define VALUE_CELL(i) (TEAM * TEAM_KEYS + (i) / OWN_QUADS)

vec4 sums[ROWS * OWN_QUADS];
float references[OWN_ROWS], totals[OWN_ROWS];  // A total adds the weights of every STEP-th key.
Piece key_pieces[OWN_OCTETS], value_pieces[TEAM_KEYS * OWN_QUADS];

// `place` counts octets through the tile's rows.
Octet load_query_octet(uint place) {
  Address row = query_address(row_of(place / KEY_OCTETS));
  uint octet = place % KEY_OCTETS;
  if (queries_are_aligned()) return load_octet(row, octet, QUERY_TYPE);
  Octet loaded;
  UNROLLED(i, 2u)
    loaded.quad[i] = load_checked_quad(row, ELEMENT_STRIDE(QUERY), 8u * octet + 4u * i, KEY_DIM, QUERY_TYPE);
  return loaded;
}

// Each gives WEIGHT_LIMIT and WEIGHT_START, the functions of the queries, scale_of(row), multiply_keys(),
// store_weight(), is_hidden() and add_values().
#ifdef DOT2
#include "attention/scalar/dot2.glsl"
#else
#include "attention/scalar/plain.glsl"
#endif

void begin_item() {
  if (THREAD == 0u) moving_step = NO_STEP;
#ifdef DOT2
  if (THREAD < ROWS) query_amax[THREAD] = 0u;
#endif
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
  if (LOADS_IN_STEP) return;
  prefetch_keys(step);
  prefetch_values(step);
}

// One piece at a time, so that this rare route takes few registers.
void load_keys_with_checks(uint step) {
  [[dont_unroll]] for (uint i = 0u; i < OWN_OCTETS; ++i) {
    Piece piece =
        KEY_read_checked_piece(KEY_rows(), first_key_of(step) + THREAD / SEGMENTS, KEY_PIECE_START(i), 8u);
    UNROLLED(j, OWN_OCTETS)
      if (i == j) key_pieces[j] = piece;
  }
}

void load_values_with_checks(uint step) {
  [[dont_unroll]] for (uint i = 0u; i < TEAM_KEYS * OWN_QUADS; ++i) {
    Piece piece =
        VALUE_read_checked_piece(VALUE_rows(), first_key_of(step) + VALUE_CELL(i), VALUE_PIECE_START(i), 4u);
    UNROLLED(j, TEAM_KEYS * OWN_QUADS)
      if (i == j) value_pieces[j] = piece;
  }
}

float score_of(uint row, uint step, bool has_bias) {
  precise float dot_product = 0.0;
  UNROLLED(i, SEGMENTS) dot_product += segment_dots[row * THREADS + OWN_KEY * SEGMENTS + i];
  precise float score = capped(dot_product * scale_of(row));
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
    if (exponent > WEIGHT_LIMIT) moving_step = step;
    own_weights[i] = store_weight(OWN_KEY, OWN_ROW(i), exp2(exponent), scores[i] == HIDDEN_SCORE);
  }
}

void move_references(uint step) {
  FOR_OWN_ROWS(i) segment_dots[OWN_ROW(i) * STEP + OWN_KEY] = scores[i];
  barrier();
  FOR_OWN_ROWS(i) {
    float largest = scores[i];
    [[dont_unroll]] for (uint key = 0u; key < STEP; key += 4u) UNROLLED(e, 4u) largest =
        max(largest, segment_dots[OWN_ROW(i) * STEP + key + e]);
    precise float moved =
        largest - references[i] > WEIGHT_LIMIT ? ceil(largest) - WEIGHT_START : references[i];
    float decay = decay_of(references[i] - moved);
    references[i] = moved;
    totals[i] *= decay;
    if (OWN_KEY == 0u) row_values[OWN_ROW(i)] = decay;
  }
  store_weights(step);
  barrier();
  UNROLLED(i, ROWS * OWN_QUADS) sums[i] *= row_values[i / OWN_QUADS];
}

// Zero times a hidden value that is not finite would be NaN. Such a value spoils only the rows that see it.
void drop_non_finite_values() {
  uint faults = 0u;
  UNROLLED(i, TEAM_KEYS * OWN_QUADS) faults |= VALUE_non_finite_bits(value_pieces[i]);
  if (faults == 0u) return;
  UNROLLED(i, TEAM_KEYS * OWN_QUADS)
    if (VALUE_non_finite_bits(value_pieces[i]) != 0u) {
      value_pieces[i].words[0] = uvec4(0u);
      value_pieces[i].header = 0u;
      UNROLLED(row, ROWS) {
        if (!is_hidden(VALUE_CELL(i), row)) sums[row * OWN_QUADS + i % OWN_QUADS] = vec4(NOT_A_NUMBER);
      }
    }
}

// The next step's keys and values are loaded into the registers that this one has finished with.
void attend(uint first, uint end) {
  [[dont_unroll]] for (uint step = first; step < end; ++step) {
    uint next = min(step + 1u, end - 1u);
    bool has_bias = is_mixed(step);
    if (LOADS_IN_STEP) prefetch_keys(step);
    if (!is_aligned) {
      load_keys_with_checks(step);
      if (!LOADS_IN_STEP) load_values_with_checks(step);
    }
    multiply_keys();
    if (!LOADS_IN_STEP) prefetch_keys(next);
    barrier();
    FOR_OWN_ROWS(i) scores[i] = score_of(OWN_ROW(i), step, has_bias);
    store_weights(step);
    barrier();
    if (moving_step == step) move_references(step);
    FOR_OWN_ROWS(i) {
      precise float total = totals[i] + own_weights[i];
      totals[i] = total;
    }
    if (LOADS_IN_STEP) {
      prefetch_values(step);
      if (!is_aligned) load_values_with_checks(step);
    }
    if (has_bias) drop_non_finite_values();
    add_values();
    if (!LOADS_IN_STEP) prefetch_values(next);
  }
}

// Little of this is unrolled. Generation runs it once, and waits for each instruction to come from memory.
void finish_item() {
  barrier();
  FOR_OWN_ROWS(i) {
    segment_dots[OWN_ROW(i) * STEP + OWN_KEY] = totals[i];
    if (OWN_KEY == 0u) row_values[OWN_ROW(i)] = references[i];
  }
  UNROLLED(batch, ROWS / FINISHED_ROWS) {
    if (batch != 0u) barrier();
    UNROLLED(i, FINISHED_ROWS * OWN_QUADS)
      shared_quads[i * THREADS + THREAD] = floatBitsToUint(sums[batch * FINISHED_ROWS * OWN_QUADS + i]);
    barrier();
    uint rows = min(row_count() - min(row_count(), tile.first_row + batch * FINISHED_ROWS), FINISHED_ROWS);
    [[dont_unroll]] for (uint place = THREAD; place < rows * VALUE_QUADS; place += THREADS) {
      uint within = place / VALUE_QUADS, row = batch * FINISHED_ROWS + within, quad = place % VALUE_QUADS;
      precise vec4 sum = vec4(0.0);
      UNROLLED(team, TEAMS)
        sum += uintBitsToFloat(shared_quads[(within * OWN_QUADS + quad / TEAM_SIZE) * THREADS +
                                            team * TEAM_SIZE + quad % TEAM_SIZE]);
      precise float total = 0.0;
      [[dont_unroll]] for (uint key = 0u; key < STEP; key += 8u) UNROLLED(e, 8u) total +=
          segment_dots[row * STEP + key + e];
      Address result = result_address(row);
      store_sums(result, quad, sum, total);
      if (quad == 0u) store_summary(result, row_values[row], total);
    }
  }
}

#include "attention/main_loop.glsl"
