// Writes a fragment in its packed order. The includer has included gemm/load/packed_order.glsl.

void SIDE(store_fragment)(Address address, SIDE(Fragment) fragment) {
  if (!SIDE(HAS_LANE_ORDER)) {
    coopMatStore(fragment, Words4(address).at, 0u, UNIT_K / UNIT_RUN_LENGTH, SIDE(PLAIN_LAYOUT));
    return;
  }
  UNROLLED(piece, SIDE(PIECES)) {
    uvec4 words = uvec4(0u);
    UNROLLED(word, SIDE(PIECE_WORDS)) {
      UnitWord elements;
      UNROLLED(e, UNIT_WORD_LENGTH) elements[e] = fragment[(4u * piece + word) * UNIT_WORD_LENGTH + e];
      words[SIDE(stored_word)(word)] = unit_word(elements);
    }
    uint index = piece * LANES + gl_SubgroupInvocationID;
    if (SIDE(PIECE_WORDS) == 4u) {
      Words4(address).at[index] = words;
    } else {
      Words2(address).at[index] = words.xy;
    }
  }
}
