#version 460
// Attention on matrix units of any shape. A subgroup keeps the scores, weights and sums of its rows in
// registers. Subgroups side by side share the rows, repeat their scores and divide the columns of the values.
// That serves large heads, and lets a whole workgroup load for the few rows of generation.
//
// Only the driver knows the order of a fragment's elements. So what belongs to a row, such as its reference,
// is a fragment whose columns are all alike, and whatever needs an element's position goes through shared
// memory: only in mixed steps, and when a reference moves.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
#ifdef MMA_F16
#define KEEPS_SUBNORMALS
#endif
#include "attention/arguments.glsl"

layout(constant_id = 38) const uint MMA_M = 16u;
layout(constant_id = 39) const uint MMA_N = 16u;
layout(constant_id = 40) const uint MMA_K = 16u;
layout(constant_id = 41) const uint LANES = 32u;
layout(constant_id = 42) const uint ROW_GROUPS = 1u;     // Subgroups along the rows.
layout(constant_id = 43) const uint VALUE_GROUPS = 1u;   // Subgroups along the columns of the values.
layout(constant_id = 44) const uint ROW_FRAGMENTS = 1u;  // Of one subgroup.
// The fragments of a query that stay in registers. The others are read from the workspace in each step.
layout(constant_id = 45) const uint RESIDENT_FRAGMENTS = 1u;
// The weights go through shared memory even if the order of elements would let them stay in registers.
layout(constant_id = 46) const bool SHARES_WEIGHTS = false;
layout(constant_id = 47) const bool SWAP_MIDDLE_WORDS = false;
layout(constant_id = 48) const
    bool LANES_IN_LOCKSTEP = false;  // And the driver gets subgroup barriers wrong.

#include "gemm/mma/fragments.glsl"

#include "attention/prelude.glsl"

const uint KEY_FRAGMENTS = DIVIDE_UP(KEY_DIM, MMA_K), SCORE_FRAGMENTS = STEP / MMA_N;
const uint SUM_FRAGMENTS = DIVIDE_UP(DIVIDE_UP(VALUE_DIM, MMA_N), VALUE_GROUPS);
#define VALUE_GROUP (gl_SubgroupID / ROW_GROUPS)
// In the tile, of one of this subgroup's row fragments.
#define FIRST_ROW(i) ((gl_SubgroupID % ROW_GROUPS * ROW_FRAGMENTS + (i)) * MMA_M)

#include "attention/matrix/scratch.glsl"
#include "attention/matrix/staging.glsl"

#include "attention/matrix/queries.glsl"
#include "attention/matrix/weights.glsl"

void begin_item() {
  if (THREAD == 0u) irregular_steps[KEY_INDEX] = irregular_steps[VALUE_INDEX] = NO_STEP;
  if (THREAD < ROWS) query_amax[THREAD] = 0u;
  stays_in_registers = !SHARES_WEIGHTS && orders_agree();
}

void clear_sums() {
  UNROLLED(i, ROW_FRAGMENTS) {
    references[i] = Accumulator(NO_REFERENCE);
    totals[i] = Accumulator(0.0);
    UNROLLED(c, SUM_FRAGMENTS) sums[i * SUM_FRAGMENTS + c] = Accumulator(0.0);
  }
}

#define MOVE_FRAGMENT(fragment, index)                                                \
  if (saves) {                                                                        \
    coopMatStore(fragment, state.at, (index)*MMA_M* MMA_N / 4u, MMA_N / 4u, BY_ROWS); \
  } else {                                                                            \
    coopMatLoad(fragment, state.at, (index)*MMA_M* MMA_N / 4u, MMA_N / 4u, BY_ROWS);  \
  }

void move_state(bool saves) {
  const uint EACH = SUM_FRAGMENTS + 2u;
  Words4 state = Words4(advance(state_address(), gl_SubgroupID * ROW_FRAGMENTS * EACH * MMA_M * MMA_N * 4u));
  UNROLLED(i, ROW_FRAGMENTS) {
    MOVE_FRAGMENT(references[i], i * EACH)
    MOVE_FRAGMENT(totals[i], i * EACH + 1u)
    UNROLLED(c, SUM_FRAGMENTS) {
      MOVE_FRAGMENT(sums[i * SUM_FRAGMENTS + c], i * EACH + 2u + c)
    }
  }
}

// The values of this step go to shared memory in the shadow of the MMAs, and those of the next start to load.
void multiply_keys(uint step, uint last) {
  UNROLLED(i, ROW_FRAGMENTS * SCORE_FRAGMENTS) scores[i] = Accumulator(0.0);
  UNROLLED(d, KEY_FRAGMENTS) {
    if (d == KEY_FRAGMENTS / 4u) {
      VALUE_store_shared(step);
      VALUE_prefetch(min(step + 1u, last));
    }
    A_Fragment queries[ROW_FRAGMENTS];
    UNROLLED(i, ROW_FRAGMENTS) queries[i] = query_fragment(i, d);
    UNROLLED(j, SCORE_FRAGMENTS) {
      B_Fragment keys;
      coopMatLoad(keys, staged, KEY_START + j * MMA_N * KEY_STRIDE + d * MMA_K / 8u, KEY_STRIDE, BY_COLUMNS);
      UNROLLED(i, ROW_FRAGMENTS) SCORES(i, j) = coopMatMulAdd(queries[i], keys, SCORES(i, j));
    }
  }
}

// Likewise the keys of the next step go to shared memory, and those of the step after it start to load.
void multiply_values(uint step, uint last, bool in_registers, bool is_careful) {
  KEY_store_shared(min(step + 1u, last));
  KEY_prefetch(min(step + 2u, last));
  uint first = VALUE_START + VALUE_GROUP * SUM_FRAGMENTS * MMA_N / 8u;
  UNROLLED(strip, STEP / STRIP) {
    A_Fragment weights[ROW_FRAGMENTS * STRIP / MMA_K];
    UNROLLED(i, ROW_FRAGMENTS) {
      weigh_strip(i, strip, is_careful);
      UNROLLED(k, STRIP / MMA_K) {
        weights[k * ROW_FRAGMENTS + i] =
            in_registers ? weights_in_registers(SCORES(i, strip)) : weights_through_scratch(i, strip, k);
      }
    }
    UNROLLED(k, STRIP / MMA_K) {
      UNROLLED(c, SUM_FRAGMENTS) {
        B_Fragment values;
        coopMatLoad(values, staged, first + (strip * STRIP + k * MMA_K) * VALUE_STRIDE + c * MMA_N / 8u,
                    VALUE_STRIDE, BY_ROWS);
        UNROLLED(i, ROW_FRAGMENTS) {
          sums[i * SUM_FRAGMENTS + c] =
              coopMatMulAdd(weights[k * ROW_FRAGMENTS + i], values, sums[i * SUM_FRAGMENTS + c]);
        }
      }
    }
  }
}

// Starts with the scores of `step`, and goes on while nothing rare happens. It moves `step` on, and returns
// whether it has that step's scores too. With masks and careful staging in this loop, NVIDIA's compiler would
// run out of registers. Moving a reference is too common to leave it for: that cost 16% on an H100.
bool take_plain_steps(inout uint step, uint end) {
  bool has_scores;
  [[dont_unroll]] while (true) {
    multiply_values(step, end - 1u, true, false);
    ++step;
    barrier();
    has_scores = step < end;
    if (KEY_IS_QUANTIZED && KEY_needs_care(step)) has_scores = false;
    if (!has_scores) break;
    bool has_bias = is_mixed(step);
    multiply_keys(step, end - 1u);
    scale_scores(false);
    bool moves = subgroupAny(passes_a_reference());
    barrier();
    bool is_rare = has_bias;
    if (VALUE_IS_QUANTIZED && VALUE_needs_care(step)) is_rare = true;
    if (is_rare) break;
    if (moves) move_references();
  }
  return has_scores;
}

// Shared memory holds one step. The values are replaced while the keys are multiplied, and the other way
// round, with a barrier after each.
void attend(uint step, uint end) {
  KEY_store_shared(step);
  KEY_prefetch(min(step + 1u, end - 1u));
  barrier();
  bool has_scores = false;
  [[dont_unroll]] while (step < end) {
    if (!has_scores) {
      bool keys_need_care = KEY_needs_care(step);
      if (keys_need_care) KEY_stage_with_care(step);
      multiply_keys(step, end - 1u);
      scale_scores(keys_need_care);
      barrier();
    }
    bool values_need_care = VALUE_needs_care(step);
    if (is_mixed(step) || values_need_care) {
      if (!VALUE_IS_QUANTIZED && is_aligned) values_need_care = has_non_finite_values(step);
      if (values_need_care) VALUE_stage_with_care(step);
      add_biases(step, values_need_care);
    }
    if (subgroupAny(passes_a_reference())) move_references();
    if (!SHARES_WEIGHTS && stays_in_registers && is_aligned && !values_need_care) {
      has_scores = take_plain_steps(step, end);
    } else {
      multiply_values(step, end - 1u, false, values_need_care);
      ++step;
      barrier();
      has_scores = false;
    }
  }
}

void finish_item() {
  UNROLLED(i, ROW_FRAGMENTS) {
    store_scratch(references[i], 0u);
    float reference = scratch_quad(0u).x;
    store_scratch(totals[i], 0u);
    precise float total = 0.0;
    UNROLLED(quad, MMA_N / 4u) {
      vec4 columns = scratch_quad(quad);
      total += (columns.x + columns.y) + (columns.z + columns.w);
    }
    bool is_real = row_of(FIRST_ROW(i) + OWN_ROW).is_real;
    Address row = result_address(FIRST_ROW(i) + OWN_ROW);
    if (is_real && OWN_PART == 0u && VALUE_GROUP == 0u) store_summary(row, reference, total);
    UNROLLED(c, SUM_FRAGMENTS) {
      store_scratch(sums[i * SUM_FRAGMENTS + c], 0u);
      FOR_OWN(place, MMA_N / 4u) {
        uint quad = (VALUE_GROUP * SUM_FRAGMENTS + c) * MMA_N / 4u + place;
        if (is_real && quad < VALUE_QUADS) store_sums(row, quad, VALUE_in_order(scratch_quad(place)), total);
      }
    }
  }
}

#include "attention/main_loop.glsl"
