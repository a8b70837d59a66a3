#version 460
// Flash attention on cooperative matrices of any shape. Each subgroup keeps MMA_M queries, and their
// accumulators, in registers. Only the driver knows the order of a fragment's elements, so the softmax is
// done in shared memory, where a few invocations share each row.
//
// Rounding to f16 costs no range: each query, the weights, and a quantized cell that is too large are scaled
// by powers of two. None of those depends on another query or cell, so a masked cell changes no bit.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define KEEPS_SUBNORMALS 1
#include "parts/prelude.glsl"

#include "parts/attention.glsl"

#define LeftFragment coopmat<float16_t, gl_ScopeSubgroup, MMA_M, MMA_K, gl_MatrixUseA>
#define RightFragment coopmat<float16_t, gl_ScopeSubgroup, MMA_K, MMA_N, gl_MatrixUseB>
#define Accumulator coopmat<float, gl_ScopeSubgroup, MMA_M, MMA_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

uvec2 narrowed(vec4 x) { return uvec2(packFloat2x16(f16vec2(x.xy)), packFloat2x16(f16vec2(x.zw))); }

// An octet is eight f16 in a 16-byte word. Odd strides put the rows of a fragment in different banks.
const uint KEY_OCTETS = KEY_DIM / 8u, VALUE_OCTETS = VALUE_DIM / 8u;
const uint KEY_STRIDE = KEY_OCTETS | 1u, VALUE_STRIDE = VALUE_OCTETS | 1u;
const uint SCORE_STRIDE = (BLOCK / 4u) | 1u, WEIGHT_STRIDE = (BLOCK / 8u) | 1u;
const uint VALUES_START = BLOCK * KEY_STRIDE;
const uint KEY_LOADS = DIVIDE_UP(BLOCK * KEY_OCTETS, THREADS);
const uint VALUE_LOADS = DIVIDE_UP(BLOCK * VALUE_OCTETS, THREADS);
const uint SHARERS = THREADS / ROWS, OWN_QUADS = BLOCK / 4u / SHARERS;
const uint QUERY_FRAGMENTS = KEY_DIM / MMA_K, RESULT_FRAGMENTS = VALUE_DIM / MMA_N,
           SCORE_FRAGMENTS = BLOCK / MMA_N;
const uint OWN_QUERY_OCTETS = DIVIDE_UP(KEY_OCTETS, SHARERS);

// A quantized element is at most 128 scales and a minimum, so this divisor brings any within f16's range.
const float LARGE_CELL_DIVISOR = 256.0;
#ifdef ALL_F16
const float WEIGHT_SCALE = 32768.0;
#else
const float WEIGHT_SCALE = 32768.0 / LARGE_CELL_DIVISOR;
#endif

// The queries before the loop, and a block of keys and values during it.
shared uvec4 staged[GREATER(ROWS * KEY_STRIDE, VALUES_START + BLOCK * VALUE_STRIDE)];
// Also each row's decay, and the accumulators as they are stored.
shared uvec4 scores[ROWS * SCORE_STRIDE];
shared uvec4 weights[ROWS * WEIGHT_STRIDE];
shared float sharers_values[THREADS];
// A bit for each cell of the block whose value is not finite.
shared uint non_finite_cells;

#define OWN_ROW (THREAD / SHARERS)
#define FIRST_OWN_QUAD (THREAD % SHARERS * OWN_QUADS)
#define SUBGROUP_ROW (gl_SubgroupID * MMA_M)

LeftFragment query_fragments[QUERY_FRAGMENTS];
Accumulator accumulators[RESULT_FRAGMENTS];
uvec2 own_masks[OWN_QUADS];
float peak, total;  // The total is of this invocation's scores alone.
float query_scale;  // From a dot product of the staged query to a score.
bool sees_non_finite_cell;

#ifdef ALL_F16
uvec4 key_octet(Address row, uint cell, uint octet) { return Words4(row).at[octet]; }
uvec4 value_octet(Address row, uint cell, uint octet) { return Words4(row).at[octet]; }
#define TIMES_DIVISORS(x, divisors, quad) (x)
#else
// What each cell of the block is divided by as it is staged.
shared float key_divisors[BLOCK], value_divisors[BLOCK];

float divisor_of(Address row, uint dim, uint type) {
  if (!IS_BLOCKS(type)) return 1.0;
  float bound = 0.0;
  UNROLLED(i, dim / BLOCK_LENGTH) {
    Address block = advance(row, i * BLOCK_BYTES(type));
    bound =
        max(bound, 128.0 * abs(block_scale(block)) + (HAS_MINIMUM(type) ? abs(block_minimum(block)) : 0.0));
  }
  return bound > 65504.0 ? LARGE_CELL_DIVISOR : 1.0;
}

void find_divisors(Tile tile, uint first_key) {
  if (THREAD < BLOCK) {
    float key_divisor = divisor_of(key_row(tile, first_key + THREAD), KEY_DIM, KEY_TYPE);
    value_divisors[THREAD] = divisor_of(value_row(tile, first_key + THREAD), VALUE_DIM, VALUE_TYPE);
    key_divisors[THREAD] = key_divisor;
  }
  barrier();
}

uvec4 load_octet(Address row, uint octet, uint type, float divisor) {
  float factor = divisor == 1.0 ? 1.0 : 1.0 / LARGE_CELL_DIVISOR;
  return uvec4(narrowed(factor * load_quad(row, 2u * octet, type)),
               narrowed(factor * load_quad(row, 2u * octet + 1u, type)));
}

uvec4 key_octet(Address row, uint cell, uint octet) {
  return load_octet(row, octet, KEY_TYPE, key_divisors[cell % BLOCK]);
}
uvec4 value_octet(Address row, uint cell, uint octet) {
  return load_octet(row, octet, VALUE_TYPE, value_divisors[cell % BLOCK]);
}
#define TIMES_DIVISORS(x, divisors, quad)                                                  \
  ((x)*vec4(divisors[4u * (quad)], divisors[4u * (quad) + 1u], divisors[4u * (quad) + 2u], \
            divisors[4u * (quad) + 3u]))
#endif

// Scales each query so that its largest element is from 2^14 to 2^15.
void load_queries(Tile tile) {
  Words4 quads = Words4(query_row(tile, OWN_ROW));
  vec4 own[2u * OWN_QUERY_OCTETS], largest = vec4(0.0);
  UNROLLED(i, 2u * OWN_QUERY_OCTETS) {
    uint octet = min(i / 2u * SHARERS + THREAD % SHARERS, KEY_OCTETS - 1u);
    own[i] = uintBitsToFloat(quads.at[2u * octet + i % 2u]);
    largest = max(largest, abs(own[i]));
  }
  sharers_values[THREAD] = max(max(largest.x, largest.y), max(largest.z, largest.w));
  barrier();
  uint exponent = 15u;  // Biased. From here on, both the factor and its inverse are normal.
  UNROLLED(i, SHARERS)
    exponent = max(exponent, (floatBitsToUint(sharers_values[OWN_ROW * SHARERS + i]) >> 23) & 0xffu);
  float factor = uintBitsToFloat((268u - exponent) << 23);
  query_scale = scale * uintBitsToFloat((exponent - 14u) << 23);
  UNROLLED(i, OWN_QUERY_OCTETS) {
    uint octet = i * SHARERS + THREAD % SHARERS;
    uvec4 words = uvec4(narrowed(factor * own[2u * i]), narrowed(factor * own[2u * i + 1u]));
    if (octet < KEY_OCTETS) staged[OWN_ROW * KEY_STRIDE + octet] = words;
  }
  barrier();
  UNROLLED(i, QUERY_FRAGMENTS)
    coopMatLoad(query_fragments[i], staged, SUBGROUP_ROW * KEY_STRIDE + i * MMA_K / 8u, KEY_STRIDE, BY_ROWS);
}

// Whether any of this invocation's keys is visible. The number of keys is a multiple of 4.
bool load_masks(Address row, uint first_key) {
  const uvec2 ALL_HIDDEN = uvec2(HIDDEN | (HIDDEN << 16));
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

// Stays finite unless an element of the octet is not.
f16vec2 add_to_probe(f16vec2 probe, uvec4 octet) {
  UNROLLED(i, 4u) probe = fma(unpackFloat2x16(octet[i]), f16vec2(1.0 / 16384.0), probe);
  return probe;
}

bool is_finite(f16vec2 probe) {
  return (((packFloat2x16(probe) & 0x7c007c00u) + 0x04000400u) & 0x80008000u) == 0u;
}

#define STAGED_VALUE(place) \
  staged[VALUES_START + (place) / VALUE_OCTETS * VALUE_STRIDE + (place) % VALUE_OCTETS]

// A matrix unit multiplies a masked value by zero, so one that is not finite must not be staged. A key may
// be anything: it reaches only its own scores, which the mask replaces.
void stage_block(Tile tile, uint first_key) {
#ifndef ALL_F16
  find_divisors(tile, first_key);
#endif
  uvec4 key_words[KEY_LOADS], value_words[VALUE_LOADS];
  UNROLLED(i, KEY_LOADS) {
    uint place = i * THREADS + THREAD, cell = place / KEY_OCTETS;
    key_words[i] = key_octet(key_row(tile, first_key + cell), cell, place % KEY_OCTETS);
  }
  UNROLLED(i, VALUE_LOADS) {
    uint place = i * THREADS + THREAD, cell = place / VALUE_OCTETS;
    value_words[i] = value_octet(value_row(tile, first_key + cell), cell, place % VALUE_OCTETS);
  }
  UNROLLED(i, KEY_LOADS) {
    uint place = i * THREADS + THREAD;
    if (place < BLOCK * KEY_OCTETS)
      staged[place / KEY_OCTETS * KEY_STRIDE + place % KEY_OCTETS] = key_words[i];
  }
  f16vec2 probe = f16vec2(0.0);
  UNROLLED(i, VALUE_LOADS) {
    uint place = i * THREADS + THREAD;
    if (place < BLOCK * VALUE_OCTETS) STAGED_VALUE(place) = value_words[i];
    probe = add_to_probe(probe, value_words[i]);
  }
  if (is_finite(probe)) return;
  [[dont_unroll]] for (uint place = THREAD; place < BLOCK * VALUE_OCTETS; place += THREADS) {
    if (!is_finite(add_to_probe(f16vec2(0.0), STAGED_VALUE(place)))) {
      STAGED_VALUE(place) = uvec4(0u);
      atomicOr(non_finite_cells, 1u << (place / VALUE_OCTETS));
    }
  }
}

void look_for_non_finite_cells() {
  uint cells = non_finite_cells >> (4u * FIRST_OWN_QUAD);
  if (cells == 0u) return;
  UNROLLED(i, 4u * OWN_QUADS) {
    uint mask_bits = halves_of(own_masks[i / 4u][i / 2u % 2u])[i % 2u];
    if (((cells >> i) & 1u) != 0u && mask_bits != HIDDEN) sees_non_finite_cell = true;
  }
}

void multiply_keys() {
  UNROLLED(column, SCORE_FRAGMENTS) {
    Accumulator dots = Accumulator(0.0);
    UNROLLED(i, QUERY_FRAGMENTS) {
      RightFragment fragment;
      coopMatLoad(fragment, staged, column * MMA_N * KEY_STRIDE + i * MMA_K / 8u, KEY_STRIDE, BY_COLUMNS);
      dots = coopMatMulAdd(query_fragments[i], fragment, dots);
    }
    coopMatStore(dots, scores, SUBGROUP_ROW * SCORE_STRIDE + column * MMA_N / 4u, SCORE_STRIDE, BY_ROWS);
  }
}

void weigh(float slope) {
  uint first = OWN_ROW * SCORE_STRIDE + FIRST_OWN_QUAD;
  float old_peak = peak;
  vec4 own[OWN_QUADS];
  UNROLLED(i, OWN_QUADS) {
    vec4 dots = TIMES_DIVISORS(uintBitsToFloat(scores[first + i]), key_divisors, FIRST_OWN_QUAD + i);
    vec4 mask_values = widen_quad(own_masks[i], TYPE_F16);
    UNROLLED(j, 4u) {
      own[i][j] = score_of(dots[j] * query_scale, mask_values[j], slope);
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
    own[i] = TIMES_DIVISORS(own[i] * WEIGHT_SCALE, value_divisors, FIRST_OWN_QUAD + i);
    scores[first + i] = uvec4(floatBitsToUint(decay));
  }
  UNROLLED(i, OWN_QUADS / 2u) {
    weights[OWN_ROW * WEIGHT_STRIDE + FIRST_OWN_QUAD / 2u + i] =
        uvec4(narrowed(own[2u * i]), narrowed(own[2u * i + 1u]));
  }
}

void multiply_values() {
  Accumulator decays;
  coopMatLoad(decays, scores, SUBGROUP_ROW * SCORE_STRIDE, SCORE_STRIDE, BY_ROWS);
  UNROLLED(column, RESULT_FRAGMENTS) accumulators[column] = accumulators[column] * decays;
  UNROLLED(i, BLOCK / MMA_K) {
    LeftFragment weight_fragment;
    coopMatLoad(weight_fragment, weights, SUBGROUP_ROW * WEIGHT_STRIDE + i * MMA_K / 8u, WEIGHT_STRIDE,
                BY_ROWS);
    UNROLLED(column, RESULT_FRAGMENTS) {
      RightFragment fragment;
      coopMatLoad(fragment, staged, VALUES_START + i * MMA_K * VALUE_STRIDE + column * MMA_N / 8u,
                  VALUE_STRIDE, BY_ROWS);
      accumulators[column] = coopMatMulAdd(weight_fragment, fragment, accumulators[column]);
    }
  }
}

void finish(Tile tile, Query query) {
  barrier();
  sharers_values[THREAD] = sees_non_finite_cell ? NOT_A_NUMBER : total;
  barrier();
  total = 0.0;
  UNROLLED(i, SHARERS) total += sharers_values[OWN_ROW * SHARERS + i];
  UNROLLED(strip, DIVIDE_UP(VALUE_DIM, BLOCK)) {
    UNROLLED(column, SCORE_FRAGMENTS) {
      coopMatStore(accumulators[min(strip * SCORE_FRAGMENTS + column, RESULT_FRAGMENTS - 1u)], scores,
                   SUBGROUP_ROW * SCORE_STRIDE + column * MMA_N / 4u, SCORE_STRIDE, BY_ROWS);
    }
    barrier();
    for (uint place = THREAD % SHARERS; place < BLOCK / 4u; place += SHARERS) {
      uint quad = strip * BLOCK / 4u + place;
      vec4 sum = uintBitsToFloat(scores[OWN_ROW * SCORE_STRIDE + place]) * (1.0 / WEIGHT_SCALE);
      if (query.is_real && quad < VALUE_QUADS) store_result(tile, query, quad, sum, peak, total);
    }
    barrier();
  }
}

void main() {
  if (THREAD == 0u) non_finite_cells = 0u;
  open_voting();
  FOR_EACH_ITEM(item) {
    Tile tile = tile_of(item);
    Query query = query_of(tile, OWN_ROW);
    Address masks = mask_row(tile, query);
    float slope = mask_slope(query.head, key_heads() * gqa_ratio(), max_bias);
    load_queries(tile);
    UNROLLED(column, RESULT_FRAGMENTS) accumulators[column] = Accumulator(0.0);
    peak = LOWEST;
    total = 0.0;
    sees_non_finite_cell = false;

    for (uint first_key = tile.first_key; first_key < tile.end_key; first_key += BLOCK) {
      if (anyone(load_masks(masks, first_key))) {
        stage_block(tile, first_key);
        barrier();
        multiply_keys();
        look_for_non_finite_cells();
        barrier();
        weigh(slope);
        barrier();
        if (THREAD == 0u) non_finite_cells = 0u;
        multiply_values();
      }
    }
    finish(tile, query);
  }
  leave_mark(work.marks);
}
