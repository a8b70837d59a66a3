#version 460
// Flash attention on cooperative matrices of any shape. Each subgroup keeps one unit of queries, and their
// sums, in registers. The order of a fragment's elements is the driver's secret, so the softmax is done in
// shared memory, where a few invocations share each row.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "parts/prelude.glsl"

#include "parts/attention.glsl"

layout(constant_id = 10) const uint UNIT_M = 16u;
layout(constant_id = 11) const uint UNIT_N = 16u;
layout(constant_id = 12) const uint UNIT_K = 16u;

#define LeftFragment coopmat<float16_t, gl_ScopeSubgroup, UNIT_M, UNIT_K, gl_MatrixUseA>
#define RightFragment coopmat<float16_t, gl_ScopeSubgroup, UNIT_K, UNIT_N, gl_MatrixUseB>
#define Accumulator coopmat<float, gl_ScopeSubgroup, UNIT_M, UNIT_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// An octet is eight f16 in a 16-byte word. Odd pitches put the lines of a fragment in different banks.
const uint KEY_OCTETS = KEY_DEPTH / 8u, VALUE_OCTETS = VALUE_DEPTH / 8u;
const uint KEY_PITCH = KEY_OCTETS | 1u, VALUE_PITCH = VALUE_OCTETS | 1u;
const uint SCORE_PITCH = BLOCK / 4u | 1u, WEIGHT_PITCH = BLOCK / 8u | 1u;
const uint VALUES_START = BLOCK * KEY_PITCH;
const uint KEY_LOADS = DIVIDE_UP(BLOCK * KEY_OCTETS, THREADS);
const uint VALUE_LOADS = DIVIDE_UP(BLOCK * VALUE_OCTETS, THREADS);
const uint SHARERS = THREADS / ROWS, OWN_QUADS = BLOCK / 4u / SHARERS;
const uint QUERY_UNITS = KEY_DEPTH / UNIT_K, SUM_UNITS = VALUE_DEPTH / UNIT_N, SCORE_UNITS = BLOCK / UNIT_N;

// The queries before the loop, and a block of keys and values during it.
shared uvec4 staged[GREATER(ROWS * KEY_PITCH, VALUES_START + BLOCK * VALUE_PITCH)];
// Also each row's decay, and the sums on their way out.
shared uvec4 scores[ROWS * SCORE_PITCH];
shared uvec4 weights[ROWS * WEIGHT_PITCH];
shared float sharers_values[THREADS];

#define OWN_ROW (THREAD / SHARERS)
#define FIRST_OWN_QUAD (THREAD % SHARERS * OWN_QUADS)
#define FIRST_UNIT_ROW (gl_SubgroupID * UNIT_M)

LeftFragment query_units[QUERY_UNITS];
Accumulator sums[SUM_UNITS];
uvec2 own_masks[OWN_QUADS];
float peak, total;  // The total is of this invocation's scores alone.

uvec2 narrowed(vec4 x) { return uvec2(packFloat2x16(f16vec2(x.xy)), packFloat2x16(f16vec2(x.zw))); }

uvec4 load_octet(Address row, uint octet, uint type) {
#ifdef ALL_F16
  return Words4(row).at[octet];
#else
  return uvec4(narrowed(load_quad(row, 2u * octet, type)), narrowed(load_quad(row, 2u * octet + 1u, type)));
#endif
}

void load_queries(Tile tile) {
  for (uint place = THREAD; place < ROWS * KEY_OCTETS; place += THREADS) {
    uint row = place / KEY_OCTETS, octet = place % KEY_OCTETS;
    Words4 quads = Words4(query_row(tile, row));
    staged[row * KEY_PITCH + octet] = uvec4(narrowed(uintBitsToFloat(quads.at[2u * octet])),
                                            narrowed(uintBitsToFloat(quads.at[2u * octet + 1u])));
  }
  barrier();
  UNROLLED(i, QUERY_UNITS)
    coopMatLoad(query_units[i], staged, FIRST_UNIT_ROW * KEY_PITCH + i * UNIT_K / 8u, KEY_PITCH, BY_ROWS);
}

// Whether any of this invocation's keys is visible. The number of keys is a multiple of 4.
bool load_masks(Address row, uint first_key) {
  const uvec2 ALL_HIDDEN = uvec2(HIDDEN | HIDDEN << 16);
  uvec2 differences = uvec2(0u);
  UNROLLED(i, OWN_QUADS) {
    uint quad = first_key / 4u + FIRST_OWN_QUAD + i;
    uvec2 bits = uvec2(0u);
    if (HAS_MASK != 0u) bits = Words2(row).at[min(quad, key_count / 4u - 1u)];
    own_masks[i] = quad < key_count / 4u ? bits : ALL_HIDDEN;
    differences |= own_masks[i] ^ ALL_HIDDEN;
  }
  return differences != uvec2(0u);
}

void stage_block(Tile tile, uint first_key) {
  uvec4 key_words[KEY_LOADS], value_words[VALUE_LOADS];
  UNROLLED(i, KEY_LOADS) {
    uint place = i * THREADS + THREAD;
    key_words[i] = load_octet(key_row(tile, first_key + place / KEY_OCTETS), place % KEY_OCTETS, KEY_TYPE);
  }
  UNROLLED(i, VALUE_LOADS) {
    uint place = i * THREADS + THREAD;
    value_words[i] =
        load_octet(value_row(tile, first_key + place / VALUE_OCTETS), place % VALUE_OCTETS, VALUE_TYPE);
  }
  UNROLLED(i, KEY_LOADS) {
    uint place = i * THREADS + THREAD;
    if (place < BLOCK * KEY_OCTETS)
      staged[place / KEY_OCTETS * KEY_PITCH + place % KEY_OCTETS] = key_words[i];
  }
  UNROLLED(i, VALUE_LOADS) {
    uint place = i * THREADS + THREAD;
    if (place < BLOCK * VALUE_OCTETS)
      staged[VALUES_START + place / VALUE_OCTETS * VALUE_PITCH + place % VALUE_OCTETS] = value_words[i];
  }
}

void multiply_keys() {
  UNROLLED(column, SCORE_UNITS) {
    Accumulator products = Accumulator(0.0);
    UNROLLED(i, QUERY_UNITS) {
      RightFragment unit;
      coopMatLoad(unit, staged, column * UNIT_N * KEY_PITCH + i * UNIT_K / 8u, KEY_PITCH, BY_COLUMNS);
      products = coopMatMulAdd(query_units[i], unit, products);
    }
    coopMatStore(products, scores, FIRST_UNIT_ROW * SCORE_PITCH + column * UNIT_N / 4u, SCORE_PITCH, BY_ROWS);
  }
}

void weigh(float slope) {
  uint first = OWN_ROW * SCORE_PITCH + FIRST_OWN_QUAD;
  float old_peak = peak;
  vec4 own[OWN_QUADS];
  UNROLLED(i, OWN_QUADS) {
    vec4 products = uintBitsToFloat(scores[first + i]), mask_values = widen_quad(own_masks[i], TYPE_F16);
    UNROLLED(j, 4u) {
      own[i][j] = score_of(products[j], mask_values[j], slope);
      peak = max(peak, own[i][j]);
    }
  }
  sharers_values[THREAD] = peak;
  barrier();
  UNROLLED(i, SHARERS) peak = max(peak, sharers_values[OWN_ROW * SHARERS + i]);
  float decay = weight_of(old_peak, peak);
  total *= decay;
  UNROLLED(i, OWN_QUADS) {
    UNROLLED(j, 4u) {
      own[i][j] = weight_of(own[i][j], peak);
      total += own[i][j];
    }
    scores[first + i] = uvec4(floatBitsToUint(decay));
  }
  UNROLLED(i, OWN_QUADS / 2u) {
    weights[OWN_ROW * WEIGHT_PITCH + FIRST_OWN_QUAD / 2u + i] =
        uvec4(narrowed(own[2u * i]), narrowed(own[2u * i + 1u]));
  }
}

void multiply_values() {
  Accumulator decays;
  coopMatLoad(decays, scores, FIRST_UNIT_ROW * SCORE_PITCH, SCORE_PITCH, BY_ROWS);
  UNROLLED(column, SUM_UNITS) sums[column] = sums[column] * decays;
  UNROLLED(i, BLOCK / UNIT_K) {
    LeftFragment weight_unit;
    coopMatLoad(weight_unit, weights, FIRST_UNIT_ROW * WEIGHT_PITCH + i * UNIT_K / 8u, WEIGHT_PITCH, BY_ROWS);
    UNROLLED(column, SUM_UNITS) {
      RightFragment unit;
      coopMatLoad(unit, staged, VALUES_START + i * UNIT_K * VALUE_PITCH + column * UNIT_N / 8u, VALUE_PITCH,
                  BY_ROWS);
      sums[column] = coopMatMulAdd(weight_unit, unit, sums[column]);
    }
  }
}

void finish(Tile tile, Query query) {
  barrier();
  sharers_values[THREAD] = total;
  barrier();
  total = 0.0;
  UNROLLED(i, SHARERS) total += sharers_values[OWN_ROW * SHARERS + i];
  UNROLLED(strip, DIVIDE_UP(VALUE_DEPTH, BLOCK)) {
    UNROLLED(column, SCORE_UNITS) {
      coopMatStore(sums[min(strip * SCORE_UNITS + column, SUM_UNITS - 1u)], scores,
                   FIRST_UNIT_ROW * SCORE_PITCH + column * UNIT_N / 4u, SCORE_PITCH, BY_ROWS);
    }
    barrier();
    for (uint place = THREAD % SHARERS; place < BLOCK / 4u; place += SHARERS) {
      uint quad = strip * BLOCK / 4u + place;
      vec4 sum = uintBitsToFloat(scores[OWN_ROW * SCORE_PITCH + place]);
      if (query.is_real && quad < VALUE_QUADS) store_result(tile, query, quad, sum, peak, total);
    }
    barrier();
  }
}

void main() {
  open_voting();
  FOR_EACH_ITEM(item) {
    Tile tile = tile_of(item);
    Query query = query_of(tile, OWN_ROW);
    Address masks = mask_row(tile, query);
    float slope = mask_slope(query.head, key_heads() * group(), max_bias);
    load_queries(tile);
    UNROLLED(column, SUM_UNITS) sums[column] = Accumulator(0.0);
    peak = LOWEST;
    total = 0.0;

    for (uint first_key = tile.first_key; first_key < tile.end_key; first_key += BLOCK) {
      if (anyone(load_masks(masks, first_key))) {
        stage_block(tile, first_key);
        barrier();
        multiply_keys();
        barrier();
        weigh(slope);
        barrier();
        multiply_values();
      }
    }
    finish(tile, query);
  }
  leave_mark(work.marks);
}
