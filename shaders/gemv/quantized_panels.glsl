// One step of one panel of prepacked quantized weights, for gemv/matrix.comp. Its codes and the headers of a
// lane's own groups go straight to registers. K past the end is read as the last, and meets activations of
// zero.
#define SCALES_SUMS
#include "formats/dequantize/to_f16.glsl"
#include "formats/dequantize/code_tile.glsl"

const bool IS_WHOLE_STEPS = SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH % STEP_K == 0u;
const uint STEP_CODE_TILES = GREATER(FRAGMENTS_K / CODE_TILE_FRAGMENTS, 1u);
const uint OWN_SUB_BLOCKS = GREATER(OWN_GROUPS / SUB_BLOCK_SCALES, 1u);
const uint HEADER_SUB_BLOCKS = LESSER(OWN_SUB_BLOCKS, SUB_BLOCKS_PER_BLOCK);
const uint HEADER_GROUPS = HEADER_SUB_BLOCKS * SUB_BLOCK_SCALES,
           OWN_HEADERS = OWN_SUB_BLOCKS / HEADER_SUB_BLOCKS;

CodeTile code_tiles[STEP_CODE_TILES], prefetched_code_tiles[STEP_CODE_TILES];
Header headers[OWN_HEADERS];
Span prefetched_headers[OWN_HEADERS];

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
        IS_WHOLE_STEPS ? load_code_tile(start, first, lane, i, true)
                       : load_code_tile(start, first + min(i, last) * CODE_TILE_BYTES, lane, 0u, true);
  }
  UNROLLED(i, OWN_HEADERS) {
    uint sub_block = first_sub_block(step, i);
    uint header = header_index(IS_WHOLE_STEPS ? sub_block : min(sub_block, k / SUB_BLOCK_LENGTH - 1u));
    uint offset = panel_code_bytes(k) + (header * MMA_M + lane % MMA_M) * PACKED_HEADER_BYTES;
    prefetched_headers[i] = load_span(advance(start, offset), PACKED_HEADER_BYTES, HEADER_ALIGNMENT);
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
      if (4u * word < PACKED_HEADER_BYTES) bits |= headers[i].word[word];
    }
  }
  return bits & zero;
}

// The scale of one of the lane's groups, and the offset that goes with centred values.
vec2 own_scale(Step step, uint group) {
  uint header = group / HEADER_GROUPS;
  uint first_index = first_sub_block(step, header) % SUB_BLOCKS_PER_BLOCK / HEADER_SUB_BLOCKS * HEADER_GROUPS;
  vec2 scale = packed_scale(headers[header], first_index, group % HEADER_GROUPS);
  if (!DEFERS_FACTOR) scale = in_f16_units(scale);
  return vec2(scale.x, fma(float(CODE_CENTRE - CODE_ZERO), scale.x, scale.y));
}

A_Fragment weight_fragment(uint k_index) {
  A_Fragment values = A_Fragment(unpackFloat2x16(0x7e00u).x);
  if (uint(values.length()) != LANE_CODES) return values;
  CodeTile code_tile = code_tiles[k_index / CODE_TILE_FRAGMENTS];
  begin_fragment(code_tile, k_index % CODE_TILE_FRAGMENTS);
  UNROLLED(i, LANE_CODES / 2u) {
    f16vec2 pair = code_tile_values(code_tile, k_index % CODE_TILE_FRAGMENTS * (LANE_CODES / 2u) + i);
    values[2u * i] = pair.x;
    values[2u * i + 1u] = pair.y;
  }
  return values;
}
