#version 460
// Packs or unpacks an operand whose best order on this device is the one that it has: copies its lines (rows
// or columns) and closes the gaps between them. Here k counts the bytes of a line.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "gemm/load/run.glsl"
#include "common/bytes.glsl"

void process_item(uint item) {
  const uint LINE_WORDS = GREATER(TILE_K / 4u, 1u);
  PackWork work = locate_pack_work(item, true);
  for (uint index = THREAD; index < TILE_M * LINE_WORDS; index += THREADS) {
    uint line = work.plain.first_row + index / LINE_WORDS,
         byte = work.plain.first_k + index % LINE_WORDS * 4u;
    if (line >= args.side.rows || byte >= args.k) continue;
    Address plain = advance(advance(work.plain.matrix.address, line, work.plain.matrix.stride), byte);
    Address packed = advance(packed_line(work, line), byte);
    uint count = min(args.k - byte, 4u);
    store_bytes(UNPACK ? plain : packed, load_checked_run(UNPACK ? packed : plain, count, 4u, 1u).word[0],
                count);
  }
}

#include "common/pass_main.glsl"
