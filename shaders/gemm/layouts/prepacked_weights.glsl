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

// Where a byte of a stream lies in its code tile. A piece starts at a multiple of its size.
uint stream_byte_offset(uint stream, uint byte) {
  uint size = min(1u << findMSB(byte ^ (STREAM_BITS / 8u)), LONGEST_PIECE);
  return (byte - byte % size) * STREAMS + stream * size + byte % size;
}

// Loads the code tile that lies `later` tiles after `offset`. For several tiles of one panel, the lane goes
// into the address, which they then share. Otherwise it goes into the index, which is 4% faster in the
// largest GEMM tiles.
CodeTile load_code_tile(Address panel, uint offset, uint lane, uint later, bool shares_address) {
#define PIECE(Reference, size, own, first_byte)                                \
  Reference(advance(panel, shares_address ? offset + (size) * (own) : offset)) \
      .at[(later * CODE_TILE_BYTES + (first_byte)*STREAMS) / (size) + (shares_address ? 0u : (own))]
  const uint QUADS = LONGEST_PIECE == 16u ? WHOLE_WORDS / 4u : 0u;
  const uint PAIRS = LONGEST_PIECE >= 8u ? WHOLE_WORDS / 2u - 2u * QUADS : 0u,
             FIRST_SINGLE = 4u * QUADS + 2u * PAIRS;
  uint stream = lane / STREAM_LANES;
  CodeTile code_tile;
  UNROLLED(piece, QUADS) {
    uvec4 words = PIECE(Words4, 16u, stream, 16u * piece);
    UNROLLED(i, 4u) code_tile.word[4u * piece + i] = words[i];
  }
  UNROLLED(piece, PAIRS) {
    uvec2 words = PIECE(Words2, 8u, stream, 16u * QUADS + 8u * piece);
    UNROLLED(i, 2u) code_tile.word[4u * QUADS + 2u * piece + i] = words[i];
  }
  UNROLLED(i, WHOLE_WORDS - FIRST_SINGLE)
    code_tile.word[FIRST_SINGLE + i] = PIECE(Words, 4u, stream, 4u * (FIRST_SINGLE + i));
  if (STREAM_BITS / 16u % 2u != 0u)
    code_tile.word[WHOLE_WORDS % CODE_TILE_WORDS] = PIECE(Words, 4u, stream / 2u, 4u * WHOLE_WORDS);
  if (STREAM_BITS / 8u % 2u != 0u)
    code_tile.word[CODE_TILE_WORDS - 1u] = PIECE(Words, 4u, stream / 4u, STREAM_BITS / 8u - 1u);
  return code_tile;
#undef PIECE
}

uint packed_header_word(Header header, uint index) {
  uint word = header.word[HEADER_BYTES / 4u % 5u];
  UNROLLED(i, 5u) {
    if (4u * i > HEADER_BYTES && 4u * i < PACKED_HEADER_BYTES && index == i) word = header.word[i];
  }
  return word;
}

// scale_and_offset() for a packed header. `first_index` starts a run of scales, whose length is a power of
// two, and `later` is a constant. So the run's SCALE_BITS are found once.
vec2 packed_scale(Header header, uint first_index, uint later) {
  if (SCALE_BITS != 0u) {
    uint start = 8u * HEADER_BYTES + first_index / SUB_BLOCK_SCALES * SCALE_BITS;
    uint past = later / SUB_BLOCK_SCALES * SCALE_BITS, index = start / 32u + past / 32u;
    uint low = packed_header_word(header, index), high = packed_header_word(header, index + 1u);
    header.own = ((low >> (start % 32u)) | ((high << 1) << (31u - start % 32u))) >> (past % 32u);
  }
  return scale_and_offset(header, first_index | later);
}
