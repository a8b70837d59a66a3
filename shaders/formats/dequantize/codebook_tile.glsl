// code_tile.glsl for formats with a codebook. A lane looks up whole quads, but holds other elements of a
// fragment. So it takes them from the lanes that have them, which needs to know the fragment's layout:
// FRAGMENT_ROW_LANES neighbouring lanes take the runs of a row in turn, and a lane's next run is in its next
// row, or else further along K. A run is a pair if the row has enough elements.
#extension GL_KHR_shader_subgroup_shuffle : require

const uint LANE_ROWS = GREATER(MMA_M * FRAGMENT_ROW_LANES / LANES, 1u);
const uint RUN_LENGTH = MMA_K > FRAGMENT_ROW_LANES ? 2u : 1u;
// If each lane looks up as much of a row as it holds, a kernel that stages B for itself needs no shuffle: it
// puts B in the order of the quads. That might change the bits of a sum, so it is not done where their order
// is fixed.
#ifdef SCALES_SUMS
const bool STAGES_B = true;
#else
// To permute packed B as it is copied, an invocation takes the words of two lanes.
const bool COPIES_LANE_PAIRS = B_COPIED && MMA_N == 16u ? COPIED_SIZE % (2u * THREADS) == 0u : false;
const bool STAGES_B = B_PACKED ? COPIES_LANE_PAIRS : true;
#endif
const bool PERMUTES_K =
    FRAGMENT_ROW_LANES == 4u && MMA_K == 16u && A_PACKED && STAGES_B && !CANONICAL_RESULTS;

// In each fragment, the first pairs of the four quads then come before their second pairs.
uint permuted_k(uint k) { return (k & ~14u) | ((k & 12u) >> 1) | ((k & 2u) << 2); }
#define STORE_PERMUTED(array, line, octet, words) \
  UNROLLED(pair, 4u)                              \
  array[(line) + ((octet) & ~1u) + pair % 2u][(octet) % 2u * 2u + pair / 2u] = (words)[pair]

uint fragment_quads[LANE_QUADS];

// Which of the lane's rows an element lies in, and which of the lane's runs in that row. NVIDIA's driver
// numbers the runs in another order than its registers have.
uvec2 run_of(uint element) {
  uint run = element / RUN_LENGTH;
  if (SWAP_MIDDLE_WORDS && LANE_CODES == 8u && run % 3u != 0u) run = 3u - run;
  return uvec2(run % LANE_ROWS, run / LANE_ROWS);
}

// Its row and its k.
uvec2 element_place(uint element) {
  uvec2 lane =
      uvec2(gl_SubgroupInvocationID / FRAGMENT_ROW_LANES, gl_SubgroupInvocationID % FRAGMENT_ROW_LANES);
  uvec2 place = lane + run_of(element) * uvec2(MMA_M / LANE_ROWS, FRAGMENT_ROW_LANES);
  return uvec2(place.x, place.y * RUN_LENGTH + element % RUN_LENGTH);
}

// The f16 numbers from 1024 up.
shared uvec4 numbering[GREATER(MMA_M, MMA_K) / 8u];

// A driver whose layout is not that one gives NaN, never a wrong number. With a stride of zero, each element
// of a fragment is loaded with its own row or its own k.
void prepare_code_tiles() {
  if (THREAD < uint(numbering.length()))
    numbering[THREAD] = (8u * THREAD + uvec4(0u, 2u, 4u, 6u)) * 0x00010001u + 0x64016400u;
  prepare_format();
  A_Fragment rows, ks;
  coopMatLoad(rows, numbering, 0u, 0u, gl_CooperativeMatrixLayoutColumnMajor);
  coopMatLoad(ks, numbering, 0u, 0u, gl_CooperativeMatrixLayoutRowMajor);
  uint differences = 0u;
  UNROLLED(slot, uint(rows.length()) / 2u) {
    uvec2 expected = element_place(2u * slot) + (element_place(2u * slot + 1u) << 16) + 0x64006400u;
    differences |= packFloat2x16(f16vec2(rows[2u * slot], rows[2u * slot + 1u])) ^ expected.x;
    differences |= packFloat2x16(f16vec2(ks[2u * slot], ks[2u * slot + 1u])) ^ expected.y;
  }
  if (PERMUTES_K && B_PACKED) {
    // A lane must then hold two runs of one column, and two of another.
    B_Fragment columns, b_ks;
    coopMatLoad(columns, numbering, 0u, 0u, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b_ks, numbering, 0u, 0u, gl_CooperativeMatrixLayoutColumnMajor);
    UNROLLED(i, uint(columns.length())) {
      uint k = i / 2u % 2u * 8u + gl_SubgroupInvocationID % 4u * 2u + i % 2u;
      differences |= packFloat2x16(f16vec2(columns[i], b_ks[i])) ^
                     (0x64006400u + gl_SubgroupInvocationID / 4u + i / 4u * 8u + (k << 16));
    }
  }
  layout_poison = differences == 0u ? 0u : 0x7e007e00u;
}

// A word of the lane's stream, counted in the stream's own bits.
uint stream_word(CodeTile code_tile, uint index) {
  if (index < WHOLE_WORDS) return code_tile.word[index % CODE_TILE_WORDS];
  if (index > WHOLE_WORDS) return 0u;
  uint stream = gl_SubgroupInvocationID / STREAM_LANES;
  uint two_bytes = code_tile.word[WHOLE_WORDS % CODE_TILE_WORDS] >> (stream % 2u * 16u);
  uint one_byte = code_tile.word[CODE_TILE_WORDS - 1u] >> (stream % 4u * 8u);
  if (STREAM_BITS % 32u == 24u) return (two_bytes & 0xffffu) | (one_byte << 16);
  return STREAM_BITS % 32u == 16u ? two_bytes : one_byte;
}

// The bits past `count` hold anything.
uint stream_field(CodeTile code_tile, uint first, uint count) {
  uint bits = stream_word(code_tile, first / 32u) >> (first % 32u);
  if (first % 32u + count > 32u) bits |= stream_word(code_tile, first / 32u + 1u) << ((32u - first) % 32u);
  return bits;
}

// The signs of the lane's quads, as a byte for each weight of a quad, where codebook_codes() wants them.
uint own_signs(CodeTile code_tile, bool is_second) {
  if (SIGN_BITS == 0u) return 0u;
  uint first = stream_word(code_tile, 0u), second = stream_word(code_tile, 1u);
  if (SIGN_BITS == 7u) {
    second &= 0x00ffffffu;
    uint parity = first ^ second;
    parity ^= parity << 16;
    second |= (parity ^ (parity << 8)) & 0xff000000u;
  }
  return rotated(is_second ? second : first, 24u);
}

// A word of the lane's 8 indexes. If an octet has two, the choice is made here, so that octets share it.
uint index_word(CodeTile code_tile, uint word, bool is_second) {
  if (CODE_QUADS == 2u) return stream_word(code_tile, word);
  uint count = min(8u * INDEX_BITS - 32u * word, 32u);
  return is_second ? stream_field(code_tile, index_place(1u, 0u) + 32u * word, count)
                   : stream_field(code_tile, index_place(0u, 0u) + 32u * word, count);
}

void begin_fragment(CodeTile code_tile, uint fragment) {
  uint side = gl_SubgroupInvocationID % STREAM_LANES, signs = own_signs(code_tile, side == 1u);
  UNROLLED(i, LANE_QUADS) {
    uint octet = fragment * LANE_QUADS + i,
         first = CODE_QUADS == 2u ? index_place(0u, octet) : octet * INDEX_BITS;
    uint word = index_word(code_tile, first / 32u, side == 1u), shift = first % 32u;
    if (shift + INDEX_BITS > 32u) {
      word = (word >> 16) | (index_word(code_tile, first / 32u + 1u, side == 1u) << 16);
      shift -= 16u;
    }
    fragment_quads[i] = codebook_codes(word, shift, side % CODE_QUADS, signs << (7u - octet));
  }
}

// The lane's own quad that is looked up together with this element's.
uint quad_beside(uint element) {
  return fragment_quads[run_of(element).x * ROW_QUADS_OF_FRAGMENT / FRAGMENT_ROW_LANES % LANE_QUADS];
}

// Rotated so that f16_values() finds the element in the low half, and its neighbour in the high half.
uint shuffled_codes(uint element) {
  uvec2 place = element_place(element);
  uint codes =
      subgroupShuffle(quad_beside(element), (place.x * ROW_QUADS_OF_FRAGMENT + place.y / 4u) % LANES);
  return rotated(codes, place.y / 2u % 2u * 8u + place.y % 2u * 16u);
}

f16vec2 code_tile_values(CodeTile code_tile, uint pair) {
  uint element = 2u * pair % LANE_CODES;
  if (PERMUTES_K) return f16_values(rotated(quad_beside(element), run_of(element).y * 8u), 0u);
  uint codes = shuffled_codes(element);
  if (RUN_LENGTH == 1u) codes = (codes & 0xffffu) | (shuffled_codes(element + 1u) << 16);
  return f16_values(codes, 0u);
}
