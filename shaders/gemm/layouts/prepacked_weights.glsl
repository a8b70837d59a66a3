// The layout of prepacked quantized weights. Each panel of MMA_M rows is its code tiles, then its headers as
// [header][row]. A header is followed by the SCALE_BITS of each of its sub-blocks.
//
// A code tile is as many fragments along K as give each lane 32 weights. Their codes are a stream of bits for
// each lane. Streams are cut into pieces of 16, 8, 4, 2 and 1 bytes, which are stored as [piece][stream].
//
// A stream has the low bits of its codes and then their high bits, in the order in which the driver holds the
// fragments' elements. Codes are stored after CODE_FLIP, and neighbours lie 16 bits apart so that they
// dequantize together.
//
// With a codebook, the lanes take a fragment's quads in turn, row by row. So two lanes share 8 octets, and
// their stream. It has the signs as [weight][octet], and then the indexes as [code of an octet][octet].

const uint LANE_CODES = GREATER(MMA_M * MMA_K / LANES, 1u);  // The weights of one fragment.
const uint CODE_TILE_FRAGMENTS = GREATER(32u / LANE_CODES, 1u);
const uint CODE_TILE_K = CODE_TILE_FRAGMENTS * MMA_K;

#ifdef HAS_CODEBOOK
const uint STREAM_LANES = 2u, STREAM_BITS = 8u * (SIGN_BITS + 8u / CODE_LENGTH * INDEX_BITS);
const uint LANE_QUADS = GREATER(LANE_CODES / 4u, 1u), ROW_QUADS_OF_FRAGMENT = MMA_K / 4u;

// The weight of an octet whose signs a byte holds. The middle ones of a quad trade places, as in the
// codebook.
uint signed_weight(uint byte) { return (0x75643120u >> (byte % 8u * 4u)) & 7u; }
uint index_place(uint code, uint octet) { return 8u * SIGN_BITS + (8u * code + octet) * INDEX_BITS; }
#else
const uint STREAM_LANES = 1u, STREAM_BITS = 32u * (LOW_BITS + HIGH_BITS);

// Where a pair of codes keeps its low or its high bits: the lane's word, and the bit in that word's low half.
uvec2 low_place(uint pair) { return uvec2(pair / (16u / LOW_BITS), pair % (16u / LOW_BITS) * LOW_BITS); }

uvec2 high_place(uint pair) {
  const uint PAIRS_PER_WORD = 16u / GREATER(HIGH_BITS, 1u);
  return uvec2(HIGH_BITS == 0u ? 0u : LOW_BITS + pair / PAIRS_PER_WORD, pair % PAIRS_PER_WORD * HIGH_BITS);
}
#endif

const uint STREAMS = LANES / STREAM_LANES, CODE_TILE_BYTES = STREAMS * STREAM_BITS / 8u;
const uint WHOLE_WORDS = STREAM_BITS / 32u;
// No piece is longer than code tiles are aligned.
const uint LONGEST_PIECE = GREATER(ALIGNMENT_OF(CODE_TILE_BYTES), 4u);

// As it was loaded: the whole words of a stream, and then the words in which its shorter pieces lie.
const uint CODE_TILE_WORDS = WHOLE_WORDS + STREAM_BITS / 16u % 2u + STREAM_BITS / 8u % 2u;
struct CodeTile {
  uint word[CODE_TILE_WORDS];
};

const uint PACKED_HEADER_BYTES = HEADER_BYTES + SUB_BLOCKS_PER_BLOCK * SCALE_BITS / 8u;
const uint HEADER_ALIGNMENT = ALIGNMENT_OF(PACKED_HEADER_BYTES);

uint panel_code_bytes(uint k) { return DIVIDE_UP(k, CODE_TILE_K) * CODE_TILE_BYTES; }

// The size of the piece that holds a byte of a stream. A piece starts at a multiple of its size.
uint piece_size(uint byte) {
  uint past = byte ^ (STREAM_BITS / 8u);
  return min(past >= 16u ? 16u : past >= 8u ? 8u : past >= 4u ? 4u : past >= 2u ? 2u : 1u, LONGEST_PIECE);
}

// Where a byte of a stream lies in its code tile.
uint stream_byte_offset(uint stream, uint byte) {
  uint size = piece_size(byte);
  return (byte - byte % size) * STREAMS + stream * size + byte % size;
}

// Loads the code tile that lies `later` tiles after `offset`. For several tiles of one panel, the lane goes
// into the address, which they then share. Otherwise it goes into the index, which is 4% faster in the
// largest GEMM tiles.
CodeTile load_code_tile(Address panel, uint offset, uint lane, uint later, bool shares_address) {
  CodeTile code_tile;
  uvec4 words;
  UNROLLED(i, CODE_TILE_WORDS) {
    uint byte = i <= WHOLE_WORDS ? 4u * i : 4u * WHOLE_WORDS + 2u, size = piece_size(byte);
    if (byte % size == 0u) {
      // The mask shows NVIDIA's compiler that the index is small, which saves it 64-bit additions.
      uint unit = max(size, 4u), own = (lane / (STREAM_LANES * unit / size)) & 0xffu;
      Address address = advance(panel, shares_address ? offset + own * unit : offset);
      uint index = (later * CODE_TILE_BYTES + byte * STREAMS) / unit + (shares_address ? 0u : own);
      if (unit == 16u) words = Words4(address).at[index];
      if (unit == 8u) words.xy = Words2(address).at[index];
      if (unit == 4u) words.x = Words(address).at[index];
    }
    code_tile.word[i] = words[byte % size / 4u];
  }
  return code_tile;
}

// scale_and_offset() for a packed header, with the scale that matrix units need.
vec2 packed_scale(Header header, uint scale_index) {
  if (SCALE_BITS != 0u) {
    uint bit = 8u * HEADER_BYTES + scale_index / SUB_BLOCK_SCALES * SCALE_BITS, word = 0u;
    UNROLLED(i, 5u) {
      if (i == HEADER_BYTES / 4u || (4u * i < PACKED_HEADER_BYTES && bit / 32u == i)) word = header.word[i];
    }
    header.own = word >> (bit % 32u);
  }
  return in_f16_units(scale_and_offset(header, scale_index));
}
