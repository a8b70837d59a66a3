// One step of one panel of prepacked quantized weights, for gemv/matrix.comp. Its codes and the headers of a
// lane's own groups go straight to registers. K past the end is read as the last, and meets activations of
// zero.
#include "common/span.glsl"
#include "formats/dequantize/to_f16.glsl"
#include "formats/dequantize/code_tile.glsl"

const bool IS_WHOLE_STEPS = SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH % STEP_K == 0u;
const uint STEP_CODE_TILES = GREATER(FRAGMENTS_K / CODE_TILE_FRAGMENTS, 1u);
const uint OWN_SUB_BLOCKS = GREATER(OWN_GROUPS / SUB_BLOCK_SCALES, 1u);
const uint HEADER_SUB_BLOCKS = LESSER(OWN_SUB_BLOCKS, SUB_BLOCKS_PER_BLOCK);
const uint HEADER_GROUPS = HEADER_SUB_BLOCKS * SUB_BLOCK_SCALES,
           OWN_HEADERS = OWN_SUB_BLOCKS / HEADER_SUB_BLOCKS;
const uint HEADER_ALIGNMENT = ALIGNMENT_OF(HEADER_BYTES);

CodeTile code_tiles[STEP_CODE_TILES], prefetched_code_tiles[STEP_CODE_TILES];
Header headers[OWN_HEADERS];
Span prefetched_headers[OWN_HEADERS];

// load_code_tile, for the tile that lies `later` tiles after `offset`. The lane goes into the address, so
// that the indices are constants, and all the tiles of a step share that address.
CodeTile load_later_code_tile(Address panel, uint offset, uint lane, uint later) {
  CodeTile code_tile;
  Words4 low = Words4(advance(panel, offset + 16u * lane));
  UNROLLED(piece, LOW_PIECES) {
    uvec4 words = low.at[later * CODE_TILE_BYTES / 16u + piece * LANES];
    UNROLLED(i, 4u) code_tile.word[4u * piece + i] = words[i];
  }
  Address high = advance(panel, offset + 4u * HIGH_BITS * lane);
  uint first_word = later * CODE_TILE_BYTES / 4u + LOW_BITS * LANES;
  uvec2 words = uvec2(0u);
  if (HIGH_BITS == 1u) words.x = Words(high).at[first_word];
  if (HIGH_BITS == 2u) words = Words2(high).at[first_word / 2u];
  UNROLLED(i, HIGH_BITS) code_tile.word[(LOW_BITS + i) % CODE_TILE_WORDS] = words[i];
  return code_tile;
}

// In its row.
uint first_sub_block(Step step, uint header) {
  return step.first_k / STEP_K * (STEP_K / SUB_BLOCK_LENGTH) + OWN_PART * OWN_SUB_BLOCKS +
         header * HEADER_SUB_BLOCKS;
}

// `zero` is what take_panel gave.
void prefetch_panel(uint panel, Step step, uint zero) {
  Address start = panel_address(panel, step.expert, ARGUMENT(A_STRIDE));
  uint k = ARGUMENT(K), lane = step.is_idle ? 0u : LANE + zero;
  uint first = step.first_k / CODE_TILE_K * CODE_TILE_BYTES, last = (k - 1u - step.first_k) / CODE_TILE_K;
  UNROLLED(i, STEP_CODE_TILES) {
    prefetched_code_tiles[i] =
        IS_WHOLE_STEPS ? load_later_code_tile(start, first, lane, i)
                       : load_later_code_tile(start, first + min(i, last) * CODE_TILE_BYTES, lane, 0u);
  }
  UNROLLED(i, OWN_HEADERS) {
    uint sub_block = first_sub_block(step, i);
    uint header = header_index(IS_WHOLE_STEPS ? sub_block : min(sub_block, k / SUB_BLOCK_LENGTH - 1u));
    uint offset = panel_code_bytes(k) + (header * MMA_M + lane % MMA_M) * HEADER_BYTES;
    prefetched_headers[i] = load_span(advance(start, offset), HEADER_BYTES, HEADER_ALIGNMENT);
  }
}

// A real copy, on which the next prefetch depends: see A_take_code_tiles.
uint take_panel(uint panel, Step step) {
  uint zero = opaque_zero(), bits = 0u;
  UNROLLED(i, STEP_CODE_TILES) {
    UNROLLED(word, CODE_TILE_WORDS) {
      code_tiles[i].word[word] = prefetched_code_tiles[i].word[word] + zero;
      bits |= code_tiles[i].word[word];
    }
  }
  UNROLLED(i, OWN_HEADERS) {
    UNROLLED(word, 5u) {
      headers[i].word[word] = span_word(prefetched_headers[i], word, HEADER_ALIGNMENT) + zero;
      if (4u * word < HEADER_BYTES) bits |= headers[i].word[word];
    }
  }
  return bits & zero;
}

// The scale of one of the lane's groups, and the offset that goes with centred values.
vec2 own_scale(Step step, uint group) {
  uint header = group / HEADER_GROUPS;
  uint first_index = first_sub_block(step, header) % SUB_BLOCKS_PER_BLOCK / HEADER_SUB_BLOCKS * HEADER_GROUPS;
  vec2 scale = scale_and_offset(headers[header], first_index | group % HEADER_GROUPS);
  return vec2(scale.x, fma(float(CODE_CENTRE - CODE_ZERO), scale.x, scale.y));
}

A_Fragment weight_fragment(uint k_index) {
  A_Fragment values = A_Fragment(unpackFloat2x16(0x7e00u).x);
  if (uint(values.length()) != LANE_CODES) return values;
  CodeTile code_tile = code_tiles[k_index / CODE_TILE_FRAGMENTS];
  UNROLLED(i, LANE_CODES / 2u) {
    f16vec2 pair = code_tile_values(code_tile, k_index % CODE_TILE_FRAGMENTS * (LANE_CODES / 2u) + i);
    values[2u * i] = pair.x;
    values[2u * i + 1u] = pair.y;
  }
  return values;
}
