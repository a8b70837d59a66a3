#version 460
// Rewrites one operand, in any layout and type, as the fragments that the matrix kernel reads directly.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "load/run.glsl"
#include "units/matrix_unit.glsl"

// Laid out as PackWord in host/plan/shader_interface.h. An item is TILE_M rows by TILE_K of one batch.
layout(push_constant) uniform Arguments {
  Address source, packed, marks;
  uvec2 source_pitch, inner_stride, outer_stride;
  uvec2 packed_pitch, packed_stride;
  uint rows, depth, padded_depth, inner_count;
  uint first_item, item_count;
}
args;

#ifdef PACK_A
#define SIDE(name) A_##name
#else
#define SIDE(name) B_##name
#endif

const uint SIDE(ROWS) = TILE_M;
const uint SIDE(ARENA_START) = 0u;
shared uvec4 arena[STAGED_SIZE(TILE_M, SIDE(K_MAJOR))];

#include "load/packed_order.glsl"
#include "load/staged_fragments.glsl"

void store_fragment(Address address, SIDE(Fragment) fragment) {
  if (!SIDE(has_lane_order)()) {
    coopMatStore(fragment, Words4(address).at, 0u, UNIT_K / UNIT_RUN_LENGTH, SIDE(PLAIN_LAYOUT));
    return;
  }
  UNROLLED(piece, SIDE(PIECES)) {
    uvec4 words = uvec4(0u);
    UNROLLED(word, SIDE(PIECE_WORDS)) {
      UnitWord elements;
      UNROLLED(e, UNIT_WORD_LENGTH) elements[e] = fragment[(4u * piece + word) * UNIT_WORD_LENGTH + e];
      words[word] = unit_word(elements);
    }
    uint index = piece * LANES + gl_SubgroupInvocationID;
    if (SIDE(PIECE_WORDS) == 4u) {
      Words4(address).at[index] = words;
    } else {
      Words2(address).at[index] = words.xy;
    }
  }
}

void pack_block(Address packed, uint first_row, uint first_k) {
  const uint ROW_UNITS = TILE_M / SIDE(UNIT), UNITS = ROW_UNITS * (TILE_K / UNIT_K), SUBGROUPS = THREADS / LANES;
  UNROLLED(i, DIVIDE_UP(UNITS, SUBGROUPS)) {
    uint unit = i * SUBGROUPS + gl_SubgroupID, row = unit % ROW_UNITS, depth = unit / ROW_UNITS;
    if (unit >= UNITS || first_row + row * SIDE(UNIT) >= args.rows || first_k + depth * UNIT_K >= args.padded_depth) {
      continue;
    }
    Address line = advance(packed, first_k / UNIT_K + depth, args.packed_pitch);
    store_fragment(advance(line, first_row / SIDE(UNIT) + row, SIDE(FRAGMENT_BYTES)), SIDE(staged_fragment)(0u, row, depth));
  }
}

void main() {
  uvec2 blocks = uvec2(DIVIDE_UP(args.rows, TILE_M), DIVIDE_UP(args.padded_depth, TILE_K));
  FOR_EACH_ITEM(item, args.item_count) {
    uint index = args.first_item + item, batch = index / (blocks.x * blocks.y);
    index -= batch * blocks.x * blocks.y;
    // Neighbouring items read neighbouring memory.
    uvec2 block = SIDE(K_MAJOR) ? uvec2(index / blocks.y, index % blocks.y) : uvec2(index % blocks.x, index / blocks.x);
    uint first_row = block.x * TILE_M, first_k = block.y * TILE_K;
    Address source = advance(args.source, batch % args.inner_count, args.inner_stride);
    source = advance(source, batch / args.inner_count, args.outer_stride);
    SIDE(start_reading)(Matrix(source, args.source_pitch), first_row, args.rows, first_k, max(args.depth, first_k));
    SIDE(read_step)(0u);
    SIDE(publish)(0u, 0u);
    barrier();
    pack_block(advance(args.packed, batch, args.packed_stride), first_row, first_k);
    barrier();
  }
  leave_mark(args.marks);
}
