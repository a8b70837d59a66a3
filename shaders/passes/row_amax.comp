#version 460
// Finds each row's amax (see common/row_scales.glsl) in an operand that pack.comp is about to round to f16.
// An item is TILE_M rows by one chunk of K. One dispatch takes a row's first chunks, and another, if need be,
// the rest. The module's name is `tops`.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "common/row_scales.glsl"
#include "gemm/load/run.glsl"

shared uvec4 row_words[DIVIDE_UP(TILE_M, 4u)];

const uint B_ROWS = TILE_M, B_RUN_LENGTH = 8u, B_FIRST_ROW_WORD = 0u;
const float B_AMAX_FACTOR = 1.0;
#define SIDE(name) B_##name
#include "gemm/load/workgroup_reader.glsl"

#include "gemm/load/row_slots.glsl"

#include "gemm/load/amax_tracking.glsl"

void process_item(uint item) {
  // This kernel has no B, so that push constant carries the first chunk.
  uint first_chunk = args.first_b_item;
  uint chunks = first_chunk == 0u ? amax_slots(args.k) : DIVIDE_UP(args.k, AMAX_CHUNK_LENGTH) - first_chunk;
  PackWork work = locate_pack_work(args.side, args.first_item + item, chunks * TILE_K, true);
  uint chunk = first_chunk + work.plain.first_k / TILE_K;
  work.plain.first_k = chunk * AMAX_CHUNK_LENGTH;
  work.plain.end_k = min(work.plain.first_k + AMAX_CHUNK_LENGTH, args.k);

  if (THREAD < TILE_M) ROW_WORD(THREAD) = 0u;
  B_clear_amax();
  B_start_reading(work.plain);
  [[dont_unroll]] for (uint first = work.plain.first_k; first < work.plain.end_k; first += TILE_K) {
    B_load_checked();
    UNROLLED(i, B_RUNS)
      UNROLLED(e, B_RUN_LENGTH) B_track_amax(B_slot(i, e), run_element(B_runs[i], e, B_TYPE));
  }
  barrier();
  B_gather_amax();
  barrier();

  uint row = work.plain.first_row + THREAD;
  if (THREAD >= TILE_M || row >= args.side.rows) return;
  Words slots = Words(packed_line(work, row));
  if (first_chunk == 0u) {
    slots.at[chunk] = ROW_WORD(THREAD);
  } else {
    atomicMax(slots.at[chunk % MAX_AMAX_SLOTS], ROW_WORD(THREAD));
  }
}

#include "common/pass_main.glsl"
