#version 460
// The `gemv` family: weights as they lie times a few tokens, in one dispatch, on any device. In each step an
// invocation takes 32 weights of each of its rows. The workgroup stages the activations in shared memory.
//
// With HAS_DOT_PRODUCT, each 32 activations become 16-bit integers under one scale. Those take two int8 dot
// products, one for each of their bytes, and err far less than 8-bit activations do.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "fusion/functions.glsl"
#include "gemv/arguments.glsl"
#ifdef FORMAT
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"
#endif
#include "gemv/activations.glsl"

// Neighbours take neighbouring K.
#define OWN_K (THREAD % GRID_K)
#define OWN_M (THREAD / GRID_K)

// The activations are [column][invocation along K], and each has a spare word that avoids bank conflicts. At
// the end the same memory holds the sums, as [column][row][invocation along K], and then the squares.
const uint SLOT_QUADS = 9u, SUM_QUADS = GRID_K / 4u | 1u, SQUARES_START = TILE_N * TILE_M * SUM_QUADS;
shared uvec4 shared_memory[GREATER(TILE_N * GRID_K * SLOT_QUADS, SQUARES_START + DIVIDE_UP(THREADS, 4u))];

vec4 shared_quad(uint index) { return uintBitsToFloat(shared_memory[index]); }
uint slot_start(uint column, uint invocation) { return (column * GRID_K + invocation) * SLOT_QUADS; }

// Each invocation stages octets of one column.
const uint COLUMN_THREADS = GREATER(THREADS / TILE_N, 1u),
           OWN_OCTETS = DIVIDE_UP(4u * GRID_K, COLUMN_THREADS);
float squares, totals[FRAGMENTS_M * TILE_N];

// Rows past the last are read as the last.
uint row_of(uint i) {
  return min(tile.first_row + OWN_M * SIDE_FRAGMENTS + i % SIDE_FRAGMENTS, tile.rows - 1u);
}

// Which of the step's octets is this invocation's octet i.
uint octet_index(uint i) { return i * COLUMN_THREADS + THREAD % COLUMN_THREADS; }

#ifdef FORMAT
#include "gemv/quantized_rows.glsl"
#else
#include "gemv/dense_rows.glsl"
#endif

void stage_activations(uint slot, uint first_k, bool is_wide) {
  uint column = THREAD / COLUMN_THREADS;
  float prescale = prescale_of(column);
  Address line = activations_of(slot, column);
  UNROLLED(i, OWN_OCTETS) {
    uint index = octet_index(i), k = first_k + 8u * index;
    bool is_own = index < 4u * GRID_K, is_inside = is_own && k < ARGUMENT(K);
    Octet octet =
        weighted(load_octet(line, k, B_TYPE, is_wide), load_norm_weights(k), prescale, is_inside, squares);
#if defined(FORMAT) && !defined(HAS_FLOAT_VALUES)
    // Past the end of K these meet scales of zero.
    if (HAS_DOT_PRODUCT) {
      hold_octet(i, octet);
      continue;
    }
#endif
    if (!is_own) continue;
    uvec2 place = octet_place(index);
    shared_memory[slot_start(column, place.x) + 2u * place.y] = floatBitsToUint(octet.low);
    shared_memory[slot_start(column, place.x) + 2u * place.y + 1u] = floatBitsToUint(octet.high);
  }
}

void multiply_slot(uint slot) {
  uint expert = expert_of(slot);
  float weight = weight_of(slot);
  uint end_k = exists(expert) ? ARGUMENT(K) : 0u;
  [[dont_unroll]] for (uint first_k = 0u; first_k < end_k; first_k += TILE_K) {
    load_weights(expert, first_k);
    if (activations_are_aligned()) {
      stage_activations(slot, first_k, true);
    } else {
      stage_activations(slot, first_k, false);
    }
    barrier();
    multiply(weight);
    barrier();
  }
}

void accumulate() {
#ifdef FORMAT
  prepare_format();
#endif
  squares = 0.0;
  UNROLLED(i, FRAGMENTS_M * TILE_N) totals[i] = 0.0;
  if (MIXES_EXPERTS) {
    [[dont_unroll]] for (uint slot = 0u; slot < ARGUMENT(N); ++slot) multiply_slot(slot);
  } else {
    multiply_slot(tile.slot);
  }
  UNROLLED(i, FRAGMENTS_M) {
    uint row = i / SIDE_FRAGMENTS * OUTPUT_ROWS + OWN_M * SIDE_FRAGMENTS + i % SIDE_FRAGMENTS;
    UNROLLED(column, TILE_N)
      shared_memory[(column * TILE_M + row) * SUM_QUADS + OWN_K / 4u][OWN_K % 4u] =
          floatBitsToUint(totals[i * TILE_N + column]);
  }
  if (NORM != 0u) shared_memory[SQUARES_START + THREAD / 4u][THREAD % 4u] = floatBitsToUint(squares);
}

float total_of(uint first, uint quads) {
  vec4 total = vec4(0.0);
  UNROLLED(i, quads) total += shared_quad(first + i);
  return (total.x + total.y) + (total.z + total.w);
}

float sum_of(uint row, uint column) { return total_of((column * TILE_M + row) * SUM_QUADS, GRID_K / 4u); }

float squares_of(uint column) {
  return total_of(SQUARES_START + column * (COLUMN_THREADS / 4u), COLUMN_THREADS / 4u);
}

#include "gemv/main_loop.glsl"
