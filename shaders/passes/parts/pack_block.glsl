// Moves one block of pack.comp's operand to or from its packed order. The includer defines SIDE(name).

const uint SIDE(ROWS) = TILE_M, SIDE(SHARED_ROWS) = TILE_M, SIDE(SHARED_START) = 0u;
const uint SIDE(FIRST_ROW_WORD) = 0u;
const bool SIDE(HAS_STORED_AMAX) = MMA_TYPE == TYPE_F16 ? SIDE(TYPE) != TYPE_F16 : false;
#include "gemm/layouts/packed_fragments.glsl"
#include "gemm/load/staged_fragments.glsl"
#include "passes/parts/store_fragment.glsl"

SIDE(Fragment) SIDE(load_fragment)(Address address) {
  if (!SIDE(HAS_LANE_ORDER)) return SIDE(load_plain_fragment)(address, 0u);
  SIDE(Fragment) fragment = SIDE(Fragment)(MmaElement(0));
  UNROLLED(piece, SIDE(PIECES))
    SIDE(set_piece)(fragment, piece, SIDE(load_piece)(SIDE(lane_address)(address), piece * LANES));
  return fragment;
}

// Moves a block's fragments between shared memory and the packed operand.
void SIDE(move_fragments)(Source plain, Matrix packed) {
  const uint ROW_FRAGMENTS = TILE_M / SIDE(MMA_ROWS), FRAGMENT_COUNT = ROW_FRAGMENTS * (TILE_K / MMA_K),
             SUBGROUPS = THREADS / LANES;
  UNROLLED(i, DIVIDE_UP(FRAGMENT_COUNT, SUBGROUPS)) {
    uint fragment = i * SUBGROUPS + gl_SubgroupID, row = fragment % ROW_FRAGMENTS,
         k_index = fragment / ROW_FRAGMENTS;
    uvec2 first = uvec2(plain.first_row + row * SIDE(MMA_ROWS), plain.first_k + k_index * MMA_K);
    if (fragment >= FRAGMENT_COUNT || first.x >= plain.rows || first.y >= padded_k()) continue;
    Address address = advance(advance(packed.address, first.y / MMA_K, packed.stride),
                              first.x / SIDE(MMA_ROWS), SIDE(FRAGMENT_BYTES));
    if (UNPACK) {
      coopMatStore(SIDE(load_fragment)(address), shared_memory, SIDE(fragment_start)(0u, row, k_index),
                   SIDE(STRIDE), SIDE(SHARED_LAYOUT));
    } else {
      SIDE(store_fragment)(address, SIDE(staged_fragment)(0u, row, k_index));
    }
  }
}

// The plain operand has the MMA's element type.
void SIDE(store_plain)(Source plain) {
  uvec2 first = uvec2(plain.first_row, plain.first_k), end = uvec2(plain.rows, plain.k);
  if (!SIDE(K_MAJOR)) {
    first = first.yx;
    end = end.yx;
  }
  for (uint index = THREAD; index < 4u * SIDE(TILE_RUNS); index += THREADS) {
    uint line = index / (4u * SIDE(LINE_RUNS)), word = index % (4u * SIDE(LINE_RUNS));
    uvec2 place = first + uvec2(line, word * MMA_WORD_LENGTH);
    if (place.x >= end.x || place.y >= end.y) continue;
    store_bytes(
        advance(advance(plain.matrix.address, place.x, plain.matrix.stride), place.y, MMA_ELEMENT_BYTES),
        shared_memory[line * SIDE(STRIDE) + word / 4u][word % 4u],
        min(end.y - place.y, MMA_WORD_LENGTH) * MMA_ELEMENT_BYTES);
  }
}

void SIDE(move_block)(PackSide side, uint index) {
  PackWork work = locate_pack_work(side, index, padded_k(), SIDE(K_MAJOR));
  uvec2 stride = wide_product(DIVIDE_UP(side.rows, SIDE(MMA_ROWS)), uvec2(SIDE(FRAGMENT_BYTES), 0u));
  uvec2 bytes = wide_product(padded_k() / MMA_K, stride);
  if (SIDE(HAS_STORED_AMAX)) bytes = wide_sum(bytes, stored_amax_bytes(side.rows, args.k));
  Matrix packed = Matrix(advance(side.packed, work.batch, bytes), stride);
  if (UNPACK) {
    SIDE(move_fragments)(work.plain, packed);
    barrier();
    SIDE(store_plain)(work.plain);
    return;
  }
  SIDE(start_reading)(work.plain);
  SIDE(load_checked)();
#ifdef MMA_F16
  if (SIDE(HAS_STORED_AMAX)) {
    if (THREAD < TILE_M) {
      uint amax = stored_amax(packed, work.plain.first_row + THREAD, side.rows, args.k);
      ROW_WORD(THREAD) = restoring_root(amax, MIN_DENSE_AMAX);
    }
    barrier();
  }
#endif
  SIDE(store_shared)(0u, SIDE(HAS_STORED_AMAX));
  barrier();
  SIDE(move_fragments)(work.plain, packed);
}
