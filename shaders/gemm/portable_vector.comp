#version 460
// The portable GEMM of quantized weights and a few columns of quantized activations. The terms of a sum are
// independent, so invocations spread along K to compute them, as in vector.comp, and store them to shared
// memory. One invocation for each sum then adds them in their order. A step is whole chunks.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"

#include "gemm/load/int8_sub_blocks.glsl"
#include "gemm/portable/terms.glsl"
#include "gemm/epilogue/epilogue.glsl"

uint grid_m() { return THREAD / GRID_K; }
uint grid_k() { return THREAD % GRID_K; }

const uint A_SUB_BLOCKS = FRAGMENTS_M;
uvec2 A_sub_block_place(uint i) { return uvec2(grid_m() * FRAGMENTS_M + i, grid_k()); }
#include "gemm/load/weight_reader.glsl"

Int8SubBlock A_current[A_SUB_BLOCKS];

const uint B_Q8_BLOCKS = TILE_N * GRID_K, B_SUB_BLOCKS = DIVIDE_UP(B_Q8_BLOCKS, THREADS);
Int8SubBlock B_sub_blocks[B_SUB_BLOCKS];
Source B_activations;
const bool B_can_prefetch = true;
// [half][column][sub-block]
shared uvec4 B_values[2u * B_Q8_BLOCKS];
shared vec2 B_factors[B_Q8_BLOCKS];

void B_start_reading(Source source) { B_activations = source; }

void B_prefetch() {
  UNROLLED(i, B_SUB_BLOCKS)
    B_sub_blocks[i] = load_q8_block(B_activations, uvec2(i * GRID_M + grid_m(), grid_k()));
  B_activations.first_k += TILE_K;
}

void B_load_checked() { B_prefetch(); }

#include "gemm/load/both_readers.glsl"

const bool USES_SHARED = true;

void store_shared(uint stage) {
  UNROLLED(i, A_SUB_BLOCKS) A_current[i] = to_int8_sub_block(A_sub_blocks[i]);
  UNROLLED(i, B_SUB_BLOCKS) {
    uint q8_block = i * THREADS + THREAD;
    if (B_Q8_BLOCKS % THREADS != 0u && q8_block >= B_Q8_BLOCKS) continue;
    UNROLLED(j, 2u) B_values[j * B_Q8_BLOCKS + q8_block] = B_sub_blocks[i].values[j];
    B_factors[q8_block] = B_sub_blocks[i].factors;
  }
}

// [column][row][sub-block]. The odd stride puts the sums in different banks.
const uint SUMS = TILE_M * TILE_N, TERM_STRIDE = GRID_K + 1u;
shared float step_terms[SUMS * TERM_STRIDE];
// Not zero once this item may have met a term that the device's floats cannot add as IEEE 754 does.
shared uint has_unsafe_terms;

// The accumulator of the tile's element number THREAD.
float total;

void store_terms() {
  vec4 factors = vec4(0.0), second_factors = vec4(0.0);
  UNROLLED(i, FRAGMENTS_M) {
    factors[i] = A_current[i].factors.x;
    second_factors[i] = A_current[i].factors.y;
  }
  bool a_is_safe = are_safe_factors(factors) && are_safe_factors(second_factors);
  if (HAS_TWO_OFFSETS)
    UNROLLED(i, FRAGMENTS_M) a_is_safe = a_is_safe && are_safe_factors(A_current[i].half_terms.xyxy);
  [[dont_unroll]] for (uint column = 0u; column < TILE_N; ++column) {
    uint q8_block = column * GRID_K + grid_k();
    Int8SubBlock b = with_half_sums(Int8SubBlock(
        uvec4[2](B_values[q8_block], B_values[B_Q8_BLOCKS + q8_block]), B_factors[q8_block], vec2(0.0)));
    Terms terms = NO_TERMS;
    UNROLLED(i, FRAGMENTS_M) set_term(terms, i, A_current[i], b);
    vec4 values;
    if (ROUNDS_TO_NEAREST && a_is_safe && are_safe_factors(b.factors.xxxx)) {
      values = device_terms(terms);
    } else {
      values = pinned_terms(terms);
      atomicOr(has_unsafe_terms, 1u);
    }
    UNROLLED(i, FRAGMENTS_M)
      step_terms[(column * TILE_M + grid_m() * FRAGMENTS_M + i) * TERM_STRIDE + grid_k()] = values[i];
  }
}

void add_terms() {
  const uint CHUNK_SUB_BLOCKS = CHUNK_LENGTH / SUB_BLOCK_LENGTH;
  bool is_safe = has_unsafe_terms == 0u && are_safe_addends(vec4(total));
  [[dont_unroll]] for (uint first = 0u; first < GRID_K; first += CHUNK_SUB_BLOCKS) {
    uint at = THREAD * TERM_STRIDE + first;
    vec4 chunk = vec4(0.0);
    if (ROUNDS_TO_NEAREST && is_safe) {
      UNROLLED(i, CHUNK_SUB_BLOCKS) chunk = device_sum(chunk, vec4(step_terms[at + i]));
      total = device_sum(vec4(total), chunk).x;
    } else {
      [[dont_unroll]] for (uint i = 0u; i < CHUNK_SUB_BLOCKS; ++i) chunk =
          pinned_sum(chunk, vec4(step_terms[at + i]));
      total = pinned_sum(vec4(total), chunk).x;
    }
  }
}

void multiply(uint stage) {
  store_terms();
  barrier();
  if (THREAD < SUMS) add_terms();
}

void begin_accumulators(Work work, uint item) {
  if (THREAD == 0u) has_unsafe_terms = 0u;
  total = work.resumes && THREAD < SUMS ? Accums(suspended_state_of(item)).at[THREAD] : 0.0;
}

void end_accumulators(Work work, uint item) {
  if (THREAD >= SUMS) return;
  uvec2 place = uvec2(THREAD % TILE_M, THREAD / TILE_M);
  if (work.suspends) {
    Accums(suspended_state_of(item)).at[THREAD] = total;
  } else {
    emit_one(locate_destination(work.tile, item), D_M_MAJOR ? place.y : place.x,
             D_M_MAJOR ? place.x : place.y, total);
  }
}

#include "gemm/main_loop.glsl"
