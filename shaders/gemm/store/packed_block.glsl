// Moves one block of a dense operand to or from its packed order. The includer defines SIDE(name).

const uint SIDE(ROWS) = TILE_M, SIDE(ARENA_ROWS) = TILE_M, SIDE(ARENA_START) = 0u;
const uint SIDE(FIRST_ROW_WORD) = 0u;
const bool SIDE(HAS_STORED_TOPS) = UNIT_TYPE == TYPE_F16 ? SIDE(TYPE) != TYPE_F16 : false;
#include "gemm/load/packed_order.glsl"
#include "gemm/load/staged_fragments.glsl"
#include "gemm/store/packed_fragment.glsl"

SIDE(Fragment) SIDE(load_fragment)(Address address) {
  if (!SIDE(HAS_LANE_ORDER)) return SIDE(load_plain_fragment)(address, 0u);
  SIDE(Fragment) fragment = SIDE(Fragment)(UnitElement(0));
  UNROLLED(piece, SIDE(PIECES))
    SIDE(set_piece)(fragment, piece, SIDE(load_piece)(SIDE(lane_address)(address), piece * LANES));
  return fragment;
}

// Moves a block's fragments between the arena and the packed operand.
void SIDE(move_fragments)(Source plain, Matrix packed) {
  const uint ROW_UNITS = TILE_M / SIDE(UNIT), UNITS = ROW_UNITS * (TILE_K / UNIT_K),
             SUBGROUPS = THREADS / LANES;
  UNROLLED(i, DIVIDE_UP(UNITS, SUBGROUPS)) {
    uint unit = i * SUBGROUPS + gl_SubgroupID, row = unit % ROW_UNITS, depth = unit / ROW_UNITS;
    uvec2 first = uvec2(plain.first_row + row * SIDE(UNIT), plain.first_k + depth * UNIT_K);
    if (unit >= UNITS || first.x >= plain.rows || first.y >= padded_depth()) continue;
    Address address = advance(advance(packed.address, first.y / UNIT_K, packed.pitch), first.x / SIDE(UNIT),
                              SIDE(FRAGMENT_BYTES));
    if (UNPACK) {
      coopMatStore(SIDE(load_fragment)(address), arena, SIDE(fragment_start)(0u, row, depth), SIDE(PITCH),
                   SIDE(ARENA_LAYOUT));
    } else {
      SIDE(store_fragment)(address, SIDE(staged_fragment)(0u, row, depth));
    }
  }
}

// The plain operand has the unit's type.
void SIDE(store_plain)(Source plain) {
  uvec2 first = uvec2(plain.first_row, plain.first_k), end = uvec2(plain.rows, plain.depth);
  if (!SIDE(K_MAJOR)) {
    first = first.yx;
    end = end.yx;
  }
  for (uint index = THREAD; index < 4u * SIDE(TILE_RUNS); index += THREADS) {
    uint line = index / (4u * SIDE(LINE_RUNS)), word = index % (4u * SIDE(LINE_RUNS));
    uvec2 place = first + uvec2(line, word * UNIT_WORD_LENGTH);
    if (place.x >= end.x || place.y >= end.y) continue;
    store_bytes(
        advance(advance(plain.matrix.address, place.x, plain.matrix.pitch), place.y, UNIT_ELEMENT_BYTES),
        arena[line * SIDE(PITCH) + word / 4u][word % 4u],
        min(end.y - place.y, UNIT_WORD_LENGTH) * UNIT_ELEMENT_BYTES);
  }
}

void SIDE(move_block)(PackSide side, uint index) {
  PackWork work = locate_pack_work(side, index, padded_depth(), SIDE(K_MAJOR));
  uvec2 pitch = wide_product(DIVIDE_UP(side.rows, SIDE(UNIT)), uvec2(SIDE(FRAGMENT_BYTES), 0u));
  uvec2 bytes = wide_product(padded_depth() / UNIT_K, pitch);
  if (SIDE(HAS_STORED_TOPS)) bytes = wide_sum(bytes, stored_tops_bytes(side.rows, args.depth));
  Matrix packed = Matrix(advance(side.packed, work.batch, bytes), pitch);
  if (UNPACK) {
    SIDE(move_fragments)(work.plain, packed);
    barrier();
    SIDE(store_plain)(work.plain);
    return;
  }
  SIDE(start_reading)(work.plain);
  SIDE(read_ragged)();
#ifdef UNIT_F16
  if (SIDE(HAS_STORED_TOPS)) {
    if (THREAD < TILE_M) {
      uint top = stored_top(packed, work.plain.first_row + THREAD, side.rows, args.depth);
      ROW_WORD(THREAD) = restoring_root(top, LEAST_DENSE_TOP);
    }
    barrier();
  }
#endif
  SIDE(publish)(0u, SIDE(HAS_STORED_TOPS));
  barrier();
  SIDE(move_fragments)(work.plain, packed);
}
