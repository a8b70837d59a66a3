// Writes a fragment in its packed order. The includer has included gemm/layouts/packed_fragments.glsl.

void SIDE(store_fragment)(Address address, SIDE(Fragment) fragment) {
  if (!SIDE(HAS_LANE_ORDER)) {
    coopMatStore(fragment, Words4(address).at, 0u, MMA_K / MMA_RUN_LENGTH, SIDE(PLAIN_LAYOUT));
    return;
  }
  UNROLLED(piece, SIDE(PIECES)) {
    uvec4 words = uvec4(0u);
    UNROLLED(word, SIDE(PIECE_WORDS)) {
      MmaWord elements;
      UNROLLED(e, MMA_WORD_LENGTH) elements[e] = fragment[(4u * piece + word) * MMA_WORD_LENGTH + e];
      words[SIDE(stored_word)(word)] = mma_word(elements);
    }
    uint index = piece * LANES + gl_SubgroupInvocationID;
    if (SIDE(PIECE_WORDS) == 4u) {
      Words4(address).at[index] = words;
    } else {
      Words2(address).at[index] = words.xy;
    }
  }
}
