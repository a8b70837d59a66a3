// The rounded cache, as pack.comp leaves it for matrix.comp. Each step of each key head is a block:
//   the keys     as [fragment of keys][fragment of elements][byte], each fragment [key][element]
//   the values   as [fragment of columns][fragment of keys][byte], each fragment [column][key]
//   the keys' units, and then the values' exponent fields
// The low byte comes first. Zeros pad the rows to whole fragments.
layout(constant_id = 38) const uint MMA_M = 16u;
layout(constant_id = 40) const uint MMA_K = 32u;

const uint KEY_FRAGMENTS = DIVIDE_UP(KEY_DIM, MMA_K), COLUMN_FRAGMENTS = DIVIDE_UP(VALUE_DIM, MMA_M);
const uint FRAGMENT_BYTES = MMA_M * MMA_K;
const uint VALUES_START = 2u * STEP * KEY_FRAGMENTS * MMA_K;
const uint TERMS_START = VALUES_START + 2u * STEP * COLUMN_FRAGMENTS * MMA_M,
           BLOCK_SIZE = TERMS_START + 8u * STEP;

// `block` counts the steps of the round.
Address block_address(Address packed, uint block) {
  return advance(packed, (tile.batch * key_heads() + tile.key_head) * DIVIDE_UP(args.key_count, STEP) + block,
                 BLOCK_SIZE);
}
