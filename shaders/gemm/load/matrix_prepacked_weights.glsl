// Loads and dequantizes prepacked weights in the `matrix` family. Codes go straight to registers. Scales are
// computed once by the workgroup, and come back from shared memory as fragments whose columns are all alike,
// so that nothing here needs to know which row an element of a fragment belongs to.
#include "formats/dequantize/code_tile.glsl"

const uint STEP_CODE_TILES = GREATER(FRAGMENTS_K / CODE_TILE_FRAGMENTS, 1u);
CodeTile A_code_tiles[STEP_CODE_TILES * FRAGMENTS_M], A_prefetched_code_tiles[STEP_CODE_TILES * FRAGMENTS_M];
Source A_panels;
uint A_code_k, A_code_lane;

// An invocation computes the scales of SCALE_RUN sub-blocks of one row, from one header.
const uint STEP_SUB_BLOCKS = GREATER(TILE_K / SUB_BLOCK_LENGTH, 1u);
const uint SHARE = DIVIDE_UP(TILE_M * STEP_SUB_BLOCKS, THREADS);
const uint SCALE_RUN =
    LESSER(ALIGNMENT_OF(STEP_SUB_BLOCKS), LESSER(SUB_BLOCKS_PER_BLOCK, SHARE >= 8u   ? 8u
                                                                       : SHARE >= 4u ? 4u
                                                                       : SHARE >= 2u ? 2u
                                                                                     : 1u));
const uint SCALE_RUNS = TILE_M * STEP_SUB_BLOCKS / SCALE_RUN;
const uint OWN_SCALE_RUNS = DIVIDE_UP(SCALE_RUNS, THREADS);
// The distinct rows among an invocation's runs, as in row_slots.glsl.
const uint SCALE_SLOTS = THREADS % TILE_M == 0u ? 1u : OWN_SCALE_RUNS;
Span A_headers[OWN_SCALE_RUNS];
uint A_header_sub_block;

// [stage][scale or offset][scale index][row]
const uint SCALE_PLANE = STEP_SUB_BLOCKS * SUB_BLOCK_SCALES * TILE_M;
const uint SCALE_STAGE = HAS_OFFSET ? 2u * SCALE_PLANE : SCALE_PLANE;
shared float16_t A_scales[A_PACKED ? STAGES * SCALE_STAGE : 1u];
A_Fragment A_scale_fragments[FRAGMENTS_M], A_offset_fragments[FRAGMENTS_M];

// Panels past the last are read as the last. So is k past the end, whose scales are then zero.
Address panel_of(uint panel_in_tile) {
  return advance(A_panels.matrix.address,
                 min(A_panels.first_row / MMA_M + panel_in_tile, (A_panels.rows - 1u) / MMA_M),
                 A_panels.matrix.stride);
}

void A_start_packed(Source source) {
  A_panels = source;
  A_code_k = source.first_k + grid_k() * FRAGMENTS_K * MMA_K;
  A_code_lane = gl_SubgroupInvocationID;
}

void A_prefetch_code_tiles() {
  UNROLLED(k_index, STEP_CODE_TILES) {
    uint code_tile = min(A_code_k / CODE_TILE_K + k_index, (A_panels.end_k - 1u) / CODE_TILE_K);
    UNROLLED(i, FRAGMENTS_M) {
      A_prefetched_code_tiles[k_index * FRAGMENTS_M + i] = load_code_tile(
          panel_of(A_grid_index() * FRAGMENTS_M + i), code_tile * CODE_TILE_BYTES, A_code_lane, 0u, false);
    }
  }
}

// A plain copy would compile to nothing, so the next prefetch would need other registers, and NVIDIA's
// compiler would move them back in mid-step and wait for memory there. Adding the opaque zero makes a real
// copy, on which that prefetch depends.
void A_take_code_tiles() {
  uint zero = opaque_zero(), bits = 0u;
  UNROLLED(i, STEP_CODE_TILES * FRAGMENTS_M) {
    UNROLLED(word, CODE_TILE_WORDS) {
      A_code_tiles[i].word[word] = A_prefetched_code_tiles[i].word[word] + zero;
      bits |= A_code_tiles[i].word[word];
    }
  }
  A_code_lane = gl_SubgroupInvocationID + (bits & zero);
  A_code_k += STEP_STRIDE;
}

bool owns_scale_run(uint i) { return (i + 1u) * THREADS <= SCALE_RUNS || i * THREADS + THREAD < SCALE_RUNS; }

// The row, and the first sub-block in the step.
uvec2 scale_run_place(uint i) {
  if (THREADS % TILE_M == 0u)
    return uvec2(THREAD % TILE_M, (THREAD / TILE_M + i * (THREADS / TILE_M)) * SCALE_RUN);
  uint run = i * THREADS + THREAD;
  return uvec2(run % TILE_M, run / TILE_M * SCALE_RUN);
}

void A_read_headers() {
  A_header_sub_block = A_panels.first_k / SUB_BLOCK_LENGTH;
  UNROLLED(i, OWN_SCALE_RUNS) {
    uvec2 place = scale_run_place(i);
    uint header = header_index(min(A_header_sub_block + place.y, A_panels.end_k / SUB_BLOCK_LENGTH - 1u));
    uint offset = panel_code_bytes(A_panels.k) + (header * MMA_M + place.x % MMA_M) * PACKED_HEADER_BYTES;
    A_headers[i] =
        load_span(advance(panel_of(place.x / MMA_M), offset), PACKED_HEADER_BYTES, HEADER_ALIGNMENT);
  }
  A_panels.first_k += STEP_STRIDE;
}

void A_store_shared_scales(uint stage, bool scales_rows) {
  UNROLLED(i, OWN_SCALE_RUNS) {
    if (!owns_scale_run(i)) continue;
    uvec2 place = scale_run_place(i);
    uint sub_block = A_header_sub_block + place.y;
    bool is_past_end = sub_block >= A_panels.end_k / SUB_BLOCK_LENGTH;
    Header header;
    UNROLLED(word, 5u) header.word[word] = is_past_end ? 0u : span_word(A_headers[i], word, HEADER_ALIGNMENT);
    uint first_scale_index = sub_block % SUB_BLOCKS_PER_BLOCK / SCALE_RUN * (SCALE_RUN * SUB_BLOCK_SCALES);
    UNROLLED(scale_index, SCALE_RUN * SUB_BLOCK_SCALES) {
      f16vec2 scale = tracked_scale(in_f16_units(packed_scale(header, first_scale_index, scale_index)),
                                    i % SCALE_SLOTS, scales_rows);
      uint index = stage * SCALE_STAGE + (place.y * SUB_BLOCK_SCALES + scale_index) * TILE_M + place.x;
      A_scales[index] = scale.x;
      if (HAS_OFFSET) A_scales[index + SCALE_PLANE] = scale.y;
    }
  }
}

A_Fragment A_packed_fragment(uint stage, uint row, uint k_index) {
  if (k_index * MMA_K % SCALE_LENGTH == 0u) {
    uint scale_index = grid_k() * (FRAGMENTS_K * MMA_K / SCALE_LENGTH) + k_index * MMA_K / SCALE_LENGTH;
    uint first = stage * SCALE_STAGE + scale_index * TILE_M + (A_grid_index() * FRAGMENTS_M + row) * MMA_M;
    A_Fragment loaded;
    coopMatLoad(loaded, A_scales, first, 0u, gl_CooperativeMatrixLayoutColumnMajor);
    A_scale_fragments[row] = loaded;
    if (HAS_OFFSET)
      coopMatLoad(loaded, A_scales, first + SCALE_PLANE, 0u, gl_CooperativeMatrixLayoutColumnMajor);
    A_offset_fragments[row] = loaded;
  }
  A_Fragment scales = A_scale_fragments[row], offsets = A_offset_fragments[row];
  // A driver whose fragments are not the size that was planned for gives NaN, never a wrong number.
  A_Fragment weights = A_Fragment(unpackFloat2x16(0x7e00u).x);
  if (uint(weights.length()) != LANE_CODES) return weights;
  CodeTile code_tile = A_code_tiles[k_index / CODE_TILE_FRAGMENTS * FRAGMENTS_M + row];
  begin_fragment(code_tile, k_index % CODE_TILE_FRAGMENTS);
  UNROLLED(i, LANE_CODES / 2u) {
    uint e = 2u * i;
    f16vec2 pair =
        dequantize_f16(code_tile_values(code_tile, k_index % CODE_TILE_FRAGMENTS * (LANE_CODES / 2u) + i),
                       f16vec2(scales[e], scales[e + 1u]), f16vec2(offsets[e], offsets[e + 1u]));
    weights[e] = pair.x;
    weights[e + 1u] = pair.y;
  }
  return weights;
}
