#version 460
// Finds the tops of common/row_scales.glsl for an operand that the pack kernel is about to round to f16. An
// item is TILE_M rows by one chunk of k. One pass takes a row's first chunks, and another, if need be, the
// rest.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/pack_work.glsl"
#include "common/row_scales.glsl"
#include "gemm/load/run.glsl"

shared uvec4 row_words[DIVIDE_UP(TILE_M, 4u)];

const uint B_ROWS = TILE_M, B_RUN_LENGTH = 8u, B_FIRST_ROW_WORD = 0u;
const float B_REACH = 1.0;
#define SIDE(name) B_##name
#include "gemm/load/shared_reader.glsl"

#include "gemm/load/run_slots.glsl"

#include "gemm/load/row_tops.glsl"

void take_item(uint item) {
  // The word that the pack kernel has for B's first item.
  uint first_chunk = args.first_b_item;
  uint chunks =
      first_chunk == 0u ? top_slots(args.depth) : DIVIDE_UP(args.depth, TOP_CHUNK_LENGTH) - first_chunk;
  PackWork work = locate_pack_work(args.side, args.first_item + item, chunks * TILE_K, true);
  uint chunk = first_chunk + work.plain.first_k / TILE_K;
  work.plain.first_k = chunk * TOP_CHUNK_LENGTH;
  work.plain.end_k = min(work.plain.first_k + TOP_CHUNK_LENGTH, args.depth);

  if (THREAD < TILE_M) ROW_WORD(THREAD) = 0u;
  B_clear_tops();
  B_start_reading(work.plain);
  [[dont_unroll]] for (uint first = work.plain.first_k; first < work.plain.end_k; first += TILE_K) {
    B_read_ragged();
    UNROLLED(i, B_RUNS)
      UNROLLED(e, B_RUN_LENGTH) B_watch(B_slot(i, e), run_element(B_runs[i], e, B_TYPE));
  }
  barrier();
  B_gather_tops();
  barrier();

  uint row = work.plain.first_row + THREAD;
  if (THREAD >= TILE_M || row >= args.side.rows) return;
  Words slots = Words(packed_line(work, row));
  if (first_chunk == 0u) {
    slots.at[chunk] = ROW_WORD(THREAD);
  } else {
    atomicMax(slots.at[chunk % MOST_TOP_SLOTS], ROW_WORD(THREAD));
  }
}

#include "passes/pass_main.glsl"
