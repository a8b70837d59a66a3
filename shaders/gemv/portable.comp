#version 460
// The `gemv` family at the portable level: quantized weights as they lie times a few tokens, in one dispatch.
// The workgroup quantizes TILE_K of the tokens into shared memory, and keeps them for all of its rows.
//
// In a turn, an invocation computes the terms of one sub-block for a few rows, while those of the next turn
// are on their way. The terms pass through shared memory to one invocation for each chunk, and the chunks'
// sums to one for each result. Each adds in order.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "fusion/functions.glsl"
#include "fusion/pinned_stages.glsl"
#include "gemv/arguments.glsl"
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"
#include "gemv/activations.glsl"
#include "gemv/results.glsl"

#include "gemm/load/int8_weights.glsl"
#include "gemm/portable/activation.glsl"
#include "gemm/portable/quantize.glsl"
#include "gemm/portable/terms.glsl"
#include "gemv/ordered_stages.glsl"

// Neighbours take neighbouring K.
#define OWN_K (THREAD % GRID_K)
#define OWN_M (THREAD / GRID_K)

// The rows of an invocation in one turn, and of the workgroup.
const uint OWN_ROWS = MMA_M, TURN_ROWS = GRID_M * OWN_ROWS;
const uint SPAN_SUB_BLOCKS = GREATER(TILE_K / SUB_BLOCK_LENGTH, 1u), CHUNK_TERMS = 16u;
const uint TURN_CHUNKS = GREATER(GRID_K / CHUNK_TERMS, 1u),
           SPAN_CHUNKS = GREATER(SPAN_SUB_BLOCKS / CHUNK_TERMS, 1u);

// [half][column][sub-block]
shared uvec4 token_bytes[2u * TILE_N * SPAN_SUB_BLOCKS];
// Each sub-block's amax, which gives way to its scale; and the sum of its bytes.
shared uvec2 token_factors[TILE_N * SPAN_SUB_BLOCKS];
// [turn % 2][column][row][chunk][term], with a spare quad after each chunk that avoids bank conflicts.
const uint CHUNK_QUADS = CHUNK_TERMS / 4u + 1u, TURN_SUMS = TILE_N * TURN_ROWS * TURN_CHUNKS;
shared vec4 turn_terms[2u * TURN_SUMS * CHUNK_QUADS];
// [chunk][column][row]
shared float chunk_sums[SPAN_CHUNKS * TILE_N * TILE_M];
// Not zero once this item may have met a term that the device's floats cannot add as IEEE 754 does.
shared uint has_unsafe_terms;

SubBlock next_weights[OWN_ROWS];
uint expert;

// A turn's place is its first row in the tile, and its first sub-block in the span.
void prefetch(uint first_k, uvec2 place) {
  UNROLLED(i, OWN_ROWS) {
    uint row = place.x + i * GRID_M + OWN_M;
    bool is_up = HAS_TWO_SIDES && row >= OUTPUT_ROWS;
#define OF_SIDE(field) (is_up ? matrix_address(1u, field, expert) : matrix_address(0u, field, expert))
    Source source = Source(Matrix(OF_SIDE(0u), uvec2(ARGUMENT(A_STRIDE), 0u)), tile.first_row, tile.rows, 0u,
                           ARGUMENT(K), ARGUMENT(K), OF_SIDE(MATRIX_SCALES), OF_SIDE(MATRIX_ZEROS));
    next_weights[i] =
        read_sub_block(source, is_up ? row - OUTPUT_ROWS : row, first_k / SUB_BLOCK_LENGTH + place.y + OWN_K);
  }
}

// Past the end of K the scales are zero.
void stage_tokens(uint first_k) {
  const uint TOKEN_OCTETS = 4u * SPAN_SUB_BLOCKS, OWN_OCTETS = DIVIDE_UP(TOKEN_OCTETS, TEAM);
  uint column = THREAD / TEAM;
  Address line = activations_of(tile.slot, column);
#define OWN_OCTET(i) ((i)*TEAM + THREAD % TEAM)
#define IS_INSIDE(i) (OWN_OCTET(i) < TOKEN_OCTETS && first_k + 8u * OWN_OCTET(i) < ARGUMENT(K))
#define SUB_BLOCK(i) (column * SPAN_SUB_BLOCKS + OWN_OCTET(i) / 4u)
  Run runs[OWN_OCTETS];
  Octet octets[OWN_OCTETS];
  [[dont_flatten]] if (activations_are_aligned()) {
    UNROLLED(i, OWN_OCTETS) runs[i] = load_octet(line, first_k + 8u * OWN_OCTET(i), B_TYPE, true);
  }
  else {
    UNROLLED(i, OWN_OCTETS) runs[i] = load_octet(line, first_k + 8u * OWN_OCTET(i), B_TYPE, false);
  }
  UNROLLED(i, OWN_OCTETS) octets[i] = load_norm_weights(first_k + 8u * OWN_OCTET(i));
  for (uint i = THREAD; i < TILE_N * SPAN_SUB_BLOCKS; i += THREADS) token_factors[i] = uvec2(0u);
  barrier();
  UNROLLED(i, OWN_OCTETS) {
    octets[i] = normed(runs[i], octets[i], column);
    if (IS_INSIDE(i))
      atomicMax(token_factors[SUB_BLOCK(i)].x, largest_of(largest_of(0u, octets[i].low), octets[i].high));
  }
  barrier();
  UNROLLED(i, OWN_OCTETS) {
    if (!IS_INSIDE(i)) continue;
    uint amax = token_factors[SUB_BLOCK(i)].x, quarter = OWN_OCTET(i) % 4u;
    uint at = quarter / 2u * TILE_N * SPAN_SUB_BLOCKS + SUB_BLOCK(i);
    token_bytes[at][quarter % 2u * 2u] = quantized_quad(octets[i].low, amax);
    token_bytes[at][quarter % 2u * 2u + 1u] = quantized_quad(octets[i].high, amax);
  }
  barrier();
  for (uint i = THREAD; i < TILE_N * SPAN_SUB_BLOCKS; i += THREADS) {
    int sum = 0;
    UNROLLED(side, 2u)
      sum = add_dots(token_bytes[side * TILE_N * SPAN_SUB_BLOCKS + i], uvec4(0x01010101u), sum);
    token_factors[i] = uvec2(quantized_scale(token_factors[i].x), floatBitsToUint(float(sum)));
  }
  barrier();
}

void store_terms(Int8SubBlock weights[OWN_ROWS], uint first_sub_block, uint parity) {
  bool a_is_safe = true;
  UNROLLED(i, OWN_ROWS) {
    bool is_safe = are_safe_factors(HAS_TWO_OFFSETS ? vec4(weights[i].factors, weights[i].half_terms)
                                                    : weights[i].factors.xyxy);
    a_is_safe = a_is_safe && is_safe;
  }
  [[dont_unroll]] for (uint column = 0u; column < TILE_N; ++column) {
    uint at = column * SPAN_SUB_BLOCKS + first_sub_block + OWN_K;
    Int8SubBlock b =
        with_half_sums(Int8SubBlock(uvec4[2](token_bytes[at], token_bytes[TILE_N * SPAN_SUB_BLOCKS + at]),
                                    uintBitsToFloat(token_factors[at]), vec2(0.0)));
    Terms terms = NO_TERMS;
    UNROLLED(i, OWN_ROWS) set_term(terms, i, weights[i], b);
    vec4 values;
    if (ROUNDS_TO_NEAREST && a_is_safe && are_safe_factors(b.factors.xxxx)) {
      values = device_terms(terms);
    } else {
      values = pinned_terms(terms);
      atomicOr(has_unsafe_terms, 1u);
    }
    UNROLLED(i, OWN_ROWS) {
      uint sum =
          parity * TURN_SUMS + (column * TURN_ROWS + i * GRID_M + OWN_M) * TURN_CHUNKS + OWN_K / CHUNK_TERMS;
      turn_terms[sum * CHUNK_QUADS + OWN_K % CHUNK_TERMS / 4u][OWN_K % 4u] = values[i];
    }
  }
}

void add_chunk(uint sum, uvec2 place, uint parity) {
  uint first = (parity * TURN_SUMS + sum) * CHUNK_QUADS, row = sum / TURN_CHUNKS;
  vec4 chunk = vec4(0.0);
  if (ROUNDS_TO_NEAREST && atomicOr(has_unsafe_terms, 0u) == 0u) {
    UNROLLED(quad, CHUNK_TERMS / 4u) {
      vec4 terms = turn_terms[first + quad];
      UNROLLED(e, 4u) chunk = device_sum(chunk, vec4(terms[e]));
    }
  } else {
    [[dont_unroll]] for (uint i = 0u; i < CHUNK_TERMS; ++i) chunk =
        pinned_sum(chunk, vec4(turn_terms[first + i / 4u][i % 4u]));
  }
  uint number = place.y / CHUNK_TERMS + sum % TURN_CHUNKS;
  chunk_sums[(number * TILE_N + row / TURN_ROWS) * TILE_M + place.x + row % TURN_ROWS] = chunk.x;
}

// The first turn's weights have been prefetched, and so are those of the next span.
void multiply_span(uint first_k) {
  uint steps = DIVIDE_UP(min(ARGUMENT(K) - first_k, TILE_K), GRID_K * SUB_BLOCK_LENGTH);
  uvec2 place = uvec2(0u);
  [[dont_unroll]] for (uint turn = 0u; turn < FRAGMENTS_M * steps; ++turn) {
    Int8SubBlock weights[OWN_ROWS];
    UNROLLED(i, OWN_ROWS) weights[i] = to_int8_sub_block(next_weights[i]);
    uvec2 next =
        place.y + GRID_K < steps * GRID_K ? place + uvec2(0u, GRID_K) : uvec2(place.x + TURN_ROWS, 0u);
    // Zero, but the loads then stay behind the last use of their registers.
    uint zero = weights[OWN_ROWS - 1u].values[1].w & opaque_zero();
    prefetch(next.x < TILE_M ? first_k : first_k + TILE_K,
             uvec2((next.x < TILE_M ? next.x : 0u) + zero, next.y));
    store_terms(weights, place.y, turn % 2u);
    barrier();
    for (uint sum = THREAD; sum < TURN_SUMS; sum += THREADS) add_chunk(sum, place, turn % 2u);
    place = next;
  }
  barrier();
}

void process_item(uint item) {
  locate_tile(ARGUMENT(FIRST_ITEM) + item);
  bool has_sums = exists(expert_of(tile.slot));
  expert = has_sums ? expert_of(tile.slot) : 0u;
  prefetch(0u, uvec2(0u));
  load_addends();
  prepare_format();
  if (THREAD == 0u) has_unsafe_terms = 0u;
  find_norm_factors();
  vec2 totals[OWN_RESULTS];
  UNROLLED(i, OWN_RESULTS) totals[i] = vec2(0.0);
  [[dont_unroll]] for (uint first_k = 0u; has_sums && first_k < ARGUMENT(K); first_k += TILE_K) {
    stage_tokens(first_k);
    multiply_span(first_k);
    uint chunks = DIVIDE_UP(min(ARGUMENT(K) - first_k, TILE_K), CHUNK_TERMS * SUB_BLOCK_LENGTH);
    UNROLLED(i, OWN_RESULTS) {
      uvec2 place = result_place(i);
      if (!is_stored(place)) continue;
#define CHUNK_SUMS(chunk)                                                            \
  vec2(chunk_sums[((chunk)*TILE_N + place.y) * TILE_M + place.x],                    \
       chunk_sums[((chunk)*TILE_N + place.y + 1u) * TILE_M - OUTPUT_ROWS + place.x]) \
      .xyxy
      if (ROUNDS_TO_NEAREST && has_unsafe_terms == 0u) {
        UNROLLED(chunk, SPAN_CHUNKS)
          if (chunk < chunks) totals[i] = device_sum(totals[i].xyxy, CHUNK_SUMS(chunk)).xy;
      } else {
        [[dont_unroll]] for (uint chunk = 0u; chunk < chunks; ++chunk) totals[i] =
            pinned_sum(totals[i].xyxy, CHUNK_SUMS(chunk)).xy;
      }
    }
  }
  UNROLLED(i, OWN_RESULTS)
    if (is_stored(result_place(i))) store_result(i, totals[i]);
}

#include "gemv/main.glsl"
