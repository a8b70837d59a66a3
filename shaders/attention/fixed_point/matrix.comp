#version 460
// Fixed-point attention on int8 matrix units. Each integer is multiplied a byte at a time. Keys and values
// are the left operands, and come from the packed cache. Queries and weights are the
// right operands, and lie in shared memory.
//
// For the scores, a subgroup takes one fragment of a step's keys against some rows. For the sums, it takes
// some columns of the values against some rows. Its sums get known positions by passing through its scratch.
// So do the left operands, since NVIDIA's compiler would load them from memory a byte at a time.
#extension GL_GOOGLE_include_directive : require
#include "attention/fixed_point/prelude.glsl"

#include "attention/fixed_point/packed.glsl"
#include "attention/fixed_point/weights.glsl"

#include "attention/fixed_point/results.glsl"

layout(constant_id = 39) const uint MMA_N = 16u;
layout(constant_id = 41) const uint LANES = 32u;
layout(constant_id = 43) const uint VALUE_GROUPS = 1u;  // Subgroups along the columns of the values.
layout(constant_id = 48) const bool LANES_IN_LOCKSTEP = false;

#include "gemm/mma/fragments.glsl"

#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

const uint SUBGROUPS = GREATER(THREADS / LANES, 1u), KEY_GROUPS = GREATER(STEP / MMA_M, 1u);
const uint SCORE_ROWS = GREATER(ROWS / MMA_N * KEY_GROUPS / SUBGROUPS, 1u);
const uint SUM_ROWS = GREATER(ROWS / MMA_N * VALUE_GROUPS / SUBGROUPS, 1u);
const uint SUM_COLUMNS = DIVIDE_UP(COLUMN_FRAGMENTS, VALUE_GROUPS),
           STEP_FRAGMENTS = GREATER(STEP / MMA_K, 1u);
#define KEY_GROUP (gl_SubgroupID % KEY_GROUPS)
#define FIRST_SCORE_ROW(j) ((gl_SubgroupID / KEY_GROUPS * SCORE_ROWS + (j)) * MMA_N)
#define FIRST_SUM_ROW(j) ((gl_SubgroupID / VALUE_GROUPS * SUM_ROWS + (j)) * MMA_N)
#define COLUMN_FRAGMENT(c) (gl_SubgroupID % VALUE_GROUPS * SUM_COLUMNS + (c))

// A row's bytes of one kind lie together, the low ones first. Strides count 16 bytes, and are odd to avoid
// bank conflicts.
const uint STAGED_OCTETS = KEY_FRAGMENTS * MMA_K / 8u, QUERY_STRIDE = STAGED_OCTETS | 1u;
const uint WEIGHT_STRIDE = 3u * STEP / 16u | 1u, SCRATCH_STRIDE = MMA_M / 4u | 1u;
// A pair is the fragments of the low and the high bytes. In the scratch a row of both lies together.
const uint ROW_WORDS = GREATER(MMA_K / 16u, 1u), PAIR_STRIDE = 2u * ROW_WORDS + 1u,
           PAIR_WORDS = 2u * MMA_M * ROW_WORDS;
const uint OWN_WORDS = LESSER(DIVIDE_UP(PAIR_WORDS, LANES), 2u),
           SCRATCH_SIZE = GREATER(MMA_N * SCRATCH_STRIDE, MMA_M*PAIR_STRIDE);
shared uvec4 queries[ROWS * QUERY_STRIDE], weights[ROWS * WEIGHT_STRIDE], scratch[SUBGROUPS * SCRATCH_SIZE];
#define SCRATCH (gl_SubgroupID * SCRATCH_SIZE)
#define OWN_WORD(i) (((i)*LANES + gl_SubgroupInvocationID) % PAIR_WORDS)

// A lane's part of a pair. The host keeps it within two words.
struct Pair {
  uvec4 word[2];
};

// A lane takes quads of a fragment: four keys or columns of one row. Its rows are its slots.
const uint LANE_QUADS = GREATER(MMA_M * MMA_N / 4u / LANES, 1u), SLOTS = GREATER(MMA_N / LANES, 1u);
#define OWN_ROW(i) (((i)*LANES + gl_SubgroupInvocationID) % MMA_N)
#define OWN_QUAD(i) (((i)*LANES + gl_SubgroupInvocationID) / MMA_N)
#define SLOT(j, i) ((j)*SLOTS + (i) % SLOTS)
#define FOR_EACH_SLOT(j, i) \
  UNROLLED(j, SCORE_ROWS)   \
    UNROLLED(i, SLOTS)

Pair keys[KEY_FRAGMENTS];
uvec4 key_units[LANE_QUADS];
ivec4 value_fields[LANE_QUADS];
float query_units[SCORE_ROWS * SLOTS];
Maxima maxima[SCORE_ROWS * SLOTS];
References references[SCORE_ROWS * SLOTS];
uvec2 totals[SCORE_ROWS * SLOTS];
// For each fragment, the sums of the products whose unit is 1, 256 and 65,536.
const uint SUM_FRAGMENTS = SUM_COLUMNS * SUM_ROWS;
Accumulator low_sums[SUM_FRAGMENTS], middle_sums[SUM_FRAGMENTS], high_sums[SUM_FRAGMENTS];

void sync_lanes() {
  if (LANES_IN_LOCKSTEP) {
    subgroupMemoryBarrierShared();
  } else {
    subgroupBarrier();
  }
}

void spread(Accumulator fragment, out ivec4 quads[LANE_QUADS]) {
  sync_lanes();
  coopMatStore(fragment, scratch, SCRATCH, SCRATCH_STRIDE, BY_COLUMNS);
  sync_lanes();
  UNROLLED(i, LANE_QUADS) quads[i] = ivec4(scratch[SCRATCH + OWN_ROW(i) * SCRATCH_STRIDE + OWN_QUAD(i)]);
}

Address block_of(uint step) { return block_address(args.keys, tile.first_key / STEP + step); }

Pair load_pair(Address first, uint index) {
  Pair pair;
  UNROLLED(i, OWN_WORDS) pair.word[i] = Words4(first).at[index * PAIR_WORDS + OWN_WORD(i)];
  return pair;
}

void to_fragments(Pair pair, out A_Fragment low, out A_Fragment high) {
  sync_lanes();
  UNROLLED(i, OWN_WORDS) {
    uint line = OWN_WORD(i) / ROW_WORDS;
    scratch[SCRATCH + line % MMA_M * PAIR_STRIDE + line / MMA_M * ROW_WORDS + OWN_WORD(i) % ROW_WORDS] =
        pair.word[i];
  }
  sync_lanes();
  coopMatLoad(low, scratch, SCRATCH, PAIR_STRIDE, BY_ROWS);
  coopMatLoad(high, scratch, SCRATCH + ROW_WORDS, PAIR_STRIDE, BY_ROWS);
}

void begin_item() {}

void stage_query(uint row, uint octet, ivec4 integers[2]) {
  UNROLLED(h, 2u) {
    uvec2 digits = digits_of(integers[h]);
    UNROLLED(byte, 2u)
      queries[row * QUERY_STRIDE + (byte * STAGED_OCTETS + octet) / 2u][octet % 2u * 2u + h] = digits[byte];
  }
}

// A chunk's last steps may lie past the keys.
void prefetch(uint step) {
  step = min(step, (args.key_count - 1u - tile.first_key) / STEP);
  Address first = advance(block_of(step), KEY_GROUP * 2u * KEY_FRAGMENTS * FRAGMENT_BYTES);
  UNROLLED(i, KEY_FRAGMENTS) keys[i] = load_pair(first, i);
}

void load_terms(uint step) {
  Words4 terms = Words4(advance(block_of(step), TERMS_START + 4u * KEY_GROUP * MMA_M));
  UNROLLED(i, LANE_QUADS) {
    key_units[i] = terms.at[OWN_QUAD(i)];
    value_fields[i] = ivec4(terms.at[STEP / 4u + OWN_QUAD(i)]);
  }
}

// For each fragment of rows, the dot products of the low bytes, of the mixed ones and of the high ones.
Accumulator low_dots[SCORE_ROWS], middle_dots[SCORE_ROWS], high_dots[SCORE_ROWS];

void multiply_keys() {
  UNROLLED(j, SCORE_ROWS) low_dots[j] = middle_dots[j] = high_dots[j] = Accumulator(0);
  UNROLLED(d, KEY_FRAGMENTS) {
    A_Fragment low_key, high_key;
    to_fragments(keys[d], low_key, high_key);
    UNROLLED(j, SCORE_ROWS) {
      uint first = FIRST_SCORE_ROW(j) * QUERY_STRIDE + d * MMA_K / 16u;
      B_Fragment low_query, high_query;
      coopMatLoad(low_query, queries, first, QUERY_STRIDE, BY_COLUMNS);
      coopMatLoad(high_query, queries, first + STAGED_OCTETS / 2u, QUERY_STRIDE, BY_COLUMNS);
      low_dots[j] = coopMatMulAdd(low_key, low_query, low_dots[j]);
      middle_dots[j] = coopMatMulAdd(high_key, low_query, middle_dots[j]);
      high_dots[j] = coopMatMulAdd(high_key, high_query, high_dots[j]);
      middle_dots[j] = coopMatMulAdd(low_key, high_query, middle_dots[j]);
    }
  }
}

// A 512th of each dot product, rounded down.
Accumulator joined(Accumulator low, Accumulator middle, Accumulator high) {
  UNROLLED(e, uint(high.length())) high[e] = (high[e] << 7) + ((middle[e] + (low[e] >> 8)) >> 1);
  return high;
}

vec4 scores[SCORE_ROWS * LANE_QUADS];

void add_biases(uint step) {
  uint first = first_key_of(step) + KEY_GROUP * MMA_M;
  bool is_whole = mask_is_aligned() && first_key_of(step) + STEP <= args.key_count;
  [[dont_unroll]] for (uint place = 0u; place < SCORE_ROWS * LANE_QUADS; ++place) {
    uint i = place % LANE_QUADS, key = first + 4u * OWN_QUAD(i);
    Row row = row_of(FIRST_SCORE_ROW(place / LANE_QUADS) + OWN_ROW(i));
    vec4 mask = vec4(0.0), score;
    if (has_mask() && is_whole) {
      Octet octet = load_octet(mask_address(row), key / 8u, MASK_TYPE);
      mask = where(bvec4(key % 8u == 0u), octet.quad[0], octet.quad[1]);
    } else if (has_mask()) {
      mask = load_checked_quad(mask_address(row), ELEMENT_STRIDE(MASK), key, args.key_count, MASK_TYPE);
    }
    UNROLLED(other, SCORE_ROWS * LANE_QUADS)
      if (other == 0u || other == place) score = scores[other];
    score = with_biases(score, row, key + uvec4(0u, 1u, 2u, 3u), mask);
    UNROLLED(other, SCORE_ROWS * LANE_QUADS)
      if (other == place) scores[other] = score;
  }
}

void find_scores(uint step, uint next) {
  load_terms(step);
  multiply_keys();
  prefetch(next);
  UNROLLED(j, SCORE_ROWS) {
    ivec4 quads[LANE_QUADS];
    spread(joined(low_dots[j], middle_dots[j], high_dots[j]), quads);
    UNROLLED(i, LANE_QUADS)
      scores[j * LANE_QUADS + i] = scores_of(quads[i], key_units[i], query_units[SLOT(j, i)]);
  }
  if (is_mixed(step)) add_biases(step);
}

void load_query_units() {
  FOR_EACH_SLOT(j, i) query_units[SLOT(j, i)] = query_unit(FIRST_SCORE_ROW(j) + OWN_ROW(i));
}

void begin_maxima() {
  load_query_units();
  UNROLLED(slot, SCORE_ROWS * SLOTS) maxima[slot] = Maxima(0);
}

void take_maxima(uint step, uint next) {
  find_scores(step, next);
  UNROLLED(j, SCORE_ROWS)
    UNROLLED(i, LANE_QUADS)
      maxima[SLOT(j, i)] = with_scores(maxima[SLOT(j, i)], scores[j * LANE_QUADS + i], value_fields[i]);
}

void end_maxima() { FOR_EACH_SLOT(j, i) publish_maxima(FIRST_SCORE_ROW(j) + OWN_ROW(i), maxima[SLOT(j, i)]); }

void begin_sums() {
  load_query_units();
  FOR_EACH_SLOT(j, i) {
    references[SLOT(j, i)] = references_of(FIRST_SCORE_ROW(j) + OWN_ROW(i));
    totals[SLOT(j, i)] = uvec2(0u);
  }
  UNROLLED(i, SUM_FRAGMENTS) low_sums[i] = middle_sums[i] = high_sums[i] = Accumulator(0);
}

// The three signed bytes of four weights, the low ones first.
uvec3 weight_digits(uvec4 x) {
  x += 0x8080u;
  uvec2 low = (x.xy & 0xffffu) | (x.zw << 16), high = (x.xy >> 16) | (x.zw & 0xffff0000u);
  return uvec3(((low.x & 0x00ff00ffu) | ((low.y << 8) & 0xff00ff00u)) ^ 0x80808080u,
               (((low.x >> 8) & 0x00ff00ffu) | (low.y & 0xff00ff00u)) ^ 0x80808080u, high.x | (high.y << 8));
}

void take_sums(uint step, uint next, bool is_scored) {
  find_scores(step, next);
  Pair values[SUM_COLUMNS * STEP_FRAGMENTS];
  UNROLLED(c, SUM_COLUMNS) {
    uint column = min(COLUMN_FRAGMENT(c), COLUMN_FRAGMENTS - 1u);
    Address first = advance(block_of(step), VALUES_START + column * 2u * STEP_FRAGMENTS * FRAGMENT_BYTES);
    UNROLLED(k, STEP_FRAGMENTS) values[c * STEP_FRAGMENTS + k] = load_pair(first, k);
  }
  uvec3 digits[SCORE_ROWS * LANE_QUADS];
  UNROLLED(j, SCORE_ROWS)
    UNROLLED(i, LANE_QUADS) {
      uvec4 plain;
      digits[j * LANE_QUADS + i] = weight_digits(
          weights_of(scores[j * LANE_QUADS + i], value_fields[i], references[SLOT(j, i)], plain));
      totals[SLOT(j, i)] = wide_sum(totals[SLOT(j, i)], uvec2(plain.x + plain.y + plain.z + plain.w, 0u));
    }
  barrier();
  UNROLLED(j, SCORE_ROWS)
    UNROLLED(i, LANE_QUADS) {
      uint word = KEY_GROUP * MMA_M / 4u + OWN_QUAD(i),
           line = (FIRST_SCORE_ROW(j) + OWN_ROW(i)) * WEIGHT_STRIDE;
      UNROLLED(byte, 3u)
        weights[line + byte * STEP / 16u + word / 4u][word % 4u] = digits[j * LANE_QUADS + i][byte];
    }
  barrier();
  UNROLLED(k, STEP_FRAGMENTS) {
    A_Fragment low_values[SUM_COLUMNS], high_values[SUM_COLUMNS];
    UNROLLED(c, SUM_COLUMNS) to_fragments(values[c * STEP_FRAGMENTS + k], low_values[c], high_values[c]);
    UNROLLED(j, SUM_ROWS) {
      uint first = FIRST_SUM_ROW(j) * WEIGHT_STRIDE + k * MMA_K / 16u;
      B_Fragment low, middle, high;
      coopMatLoad(low, weights, first, WEIGHT_STRIDE, BY_COLUMNS);
      coopMatLoad(middle, weights, first + STEP / 16u, WEIGHT_STRIDE, BY_COLUMNS);
      coopMatLoad(high, weights, first + STEP / 8u, WEIGHT_STRIDE, BY_COLUMNS);
      UNROLLED(c, SUM_COLUMNS) {
        uint at = c * SUM_ROWS + j;
        low_sums[at] = coopMatMulAdd(low_values[c], middle, coopMatMulAdd(high_values[c], low, low_sums[at]));
        middle_sums[at] =
            coopMatMulAdd(low_values[c], high, coopMatMulAdd(high_values[c], middle, middle_sums[at]));
        high_sums[at] = coopMatMulAdd(high_values[c], high, high_sums[at]);
      }
    }
  }
}

void publish_totals() {
  FOR_EACH_SLOT(j, i) ADD_ATOMICALLY(row_totals, 2u * (FIRST_SCORE_ROW(j) + OWN_ROW(i)), totals[SLOT(j, i)])
}

void finish_sums() {
  // The rolled loop below gets a copy, so that the fragments themselves stay in registers.
  ivec4 own[3u * SUM_FRAGMENTS * LANE_QUADS], quads[LANE_QUADS];
#define COPY(sums, level)                                                             \
  UNROLLED(fragment, SUM_FRAGMENTS) {                                                 \
    spread(sums[fragment], quads);                                                    \
    UNROLLED(i, LANE_QUADS) own[3u * (fragment * LANE_QUADS + i) + level] = quads[i]; \
  }
  COPY(low_sums, 0u)
  COPY(middle_sums, 1u)
  COPY(high_sums, 2u)
  [[dont_unroll]] for (uint place = 0u; place < SUM_FRAGMENTS * LANE_QUADS; ++place) {
    uint fragment = place / LANE_QUADS, i = place % LANE_QUADS;
    ivec4 low = own[3u * place], middle = own[3u * place + 1u], high = own[3u * place + 2u];
    uvec2 wide[4];
    UNROLLED(e, 4u)
      wide[e] = wide_sum(wide_sum(wide_of(low[e]), wide_of(middle[e], 8)), wide_of(high[e], 16));
    emit_sums(FIRST_SUM_ROW(fragment % SUM_ROWS) + OWN_ROW(i),
              COLUMN_FRAGMENT(fragment / SUM_ROWS) * MMA_M / 4u + OWN_QUAD(i), wide);
  }
}

#include "attention/fixed_point/main_loop.glsl"
