#version 460
// The `gemv_matrix` family at the batch level: prepacked quantized weights times a few tokens, in one
// dispatch, with the bits of gemm/matrix.comp. So it too dequantizes to f16, and scales a row or a token only
// if its amax does not fit: the tile is then taken again.
//
// Each of the GRID_K interleaved partial sums is a subgroup's, which meets the others only at the end. It
// takes STAGES of its runs of K at a time, while the next are on their way.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
#define KEEPS_SUBNORMALS
#include "common/prelude.glsl"

#include "common/row_scales.glsl"
#include "gemm/mma/fragments.glsl"
#include "pinned/arithmetic.glsl"
#include "fusion/functions.glsl"
#include "fusion/pinned_gate.glsl"
#include "gemv/arguments.glsl"
#include "formats/dequantize/format.glsl"
#include "formats/dequantize/to_f16.glsl"
// Packed B would not be permuted either.
const uint COPIED_SIZE = 0u;
#include "formats/dequantize/code_tile.glsl"
#include "gemv/activations.glsl"
#include "gemv/results.glsl"

#include "gemv/ordered_stages.glsl"

#define LANE gl_SubgroupInvocationID
#define PARTIAL (gl_SubgroupID % GRID_K)
#define PANEL(i) (gl_SubgroupID / GRID_K * FRAGMENTS_M + (i))

const uint RUN_K = FRAGMENTS_K * MMA_K, RUN_OCTETS = RUN_K / 8u,
           RUN_GROUPS = GREATER(RUN_K / SCALE_LENGTH, 1u);
const uint RUN_CODE_TILES = GREATER(FRAGMENTS_K / CODE_TILE_FRAGMENTS, 1u);
// A run of a panel.
const uint UNITS = STAGES * FRAGMENTS_M;
#define FOR_EACH_UNIT(stage, i) \
  UNROLLED(stage, STAGES)       \
    UNROLLED(i, FRAGMENTS_M)
#define UNIT(stage, i) ((stage)*FRAGMENTS_M + (i))

// A lane works out the scales of some consecutive groups of one row.
const uint OWN_SUB_BLOCKS = GREATER(RUN_K / SUB_BLOCK_LENGTH * MMA_M / LANES, 1u);
const uint HEADER_SUB_BLOCKS = LESSER(OWN_SUB_BLOCKS, SUB_BLOCKS_PER_BLOCK),
           OWN_HEADERS = OWN_SUB_BLOCKS / HEADER_SUB_BLOCKS;
const uint HEADER_GROUPS = HEADER_SUB_BLOCKS * SUB_BLOCK_SCALES;
const uint TOKEN_OCTETS = STAGES * RUN_OCTETS, OWN_OCTETS = DIVIDE_UP(TILE_N * TOKEN_OCTETS, LANES);

// A subgroup's scratch holds its tokens, and then its scales as [unit][row][group]. In the end it holds one
// fragment of sums. A fragment's columns past the tile's read whatever follows, and their sums are dropped.
const uint COLUMN_STRIDE = TILE_N == 1u ? 0u : TOKEN_OCTETS | 1u, SCALES_START = TILE_N * (TOKEN_OCTETS | 1u);
const uint ROW_QUADS = DIVIDE_UP(RUN_GROUPS, 4u);
const uint SCRATCH_SIZE = GREATER(SCALES_START + UNITS * MMA_M * ROW_QUADS, MMA_M* MMA_N / 4u);
shared uvec4 scratch[THREADS / LANES * SCRATCH_SIZE + MMA_N * COLUMN_STRIDE];
#define SCRATCH (gl_SubgroupID * SCRATCH_SIZE)

shared float partial_sums[GRID_K * TILE_N * TILE_M];
// The rows', and then the tokens'. They become restoring roots.
shared uint amaxes[TILE_M + TILE_N];
shared uint needs_scales;
bool is_scaling;

CodeTile code_tiles[UNITS * RUN_CODE_TILES], next_code_tiles[UNITS * RUN_CODE_TILES];
Span next_headers[UNITS * OWN_HEADERS];
Run next_tokens[OWN_OCTETS];
Octet next_norm_weights[OWN_OCTETS];
Address panels[FRAGMENTS_M];
float row_amaxes[FRAGMENTS_M];
uint token_amaxes[OWN_OCTETS], element_rows[LANE_CODES];
Accumulator sums[FRAGMENTS_M];

const bool ROUNDS_TOKENS = B_TYPE != TYPE_F16 || NORM != 0u;

// It also keeps NVIDIA's compiler from moving a load past it.
void sync_lanes() {
  if (LANES_IN_LOCKSTEP) {
    subgroupMemoryBarrierShared();
  } else {
    subgroupBarrier();
  }
}

// An element that lies in the same row of an A fragment, where the quirks tell of one. The two share their
// loads.
uint twin_of(uint element) {
  if (FRAGMENT_ROW_LANES != 4u || LANE_CODES != 8u) return element;
  return SWAP_MIDDLE_WORDS ? element / 4u * 4u : element / 2u % 2u * 2u;
}

// The device is asked for each element's row. Returns whether its fragments are as planned.
bool find_element_rows() {
  if (LANE < MMA_M / 8u)
    scratch[SCRATCH + LANE] = (8u * LANE + uvec4(0u, 2u, 4u, 6u)) * 0x00010001u + 0x64016400u;
  sync_lanes();
  A_Fragment numbers;
  coopMatLoad(numbers, scratch, SCRATCH, 0u, gl_CooperativeMatrixLayoutColumnMajor);
  if (uint(numbers.length()) != LANE_CODES) return false;
  UNROLLED(e, LANE_CODES) element_rows[e] = packFloat2x16(f16vec2(numbers[e])) % MMA_M;
  bool agrees = true;
  UNROLLED(e, LANE_CODES) agrees = agrees && element_rows[e] == element_rows[twin_of(e)];
  return agrees;
}

uint run_start(uint first_k, uint stage) { return first_k + stage * TILE_K; }
uint first_sub_block(uint k, uint header) {
  return k / RUN_K * (RUN_K / SUB_BLOCK_LENGTH) + LANE / MMA_M * OWN_SUB_BLOCKS + header * HEADER_SUB_BLOCKS;
}

// The token of one of this lane's octets, and its number among that token's.
uvec2 octet_place(uint i) {
  uint index = (i * LANES + LANE) % (TILE_N * TOKEN_OCTETS);
  return uvec2(index / TOKEN_OCTETS, index % TOKEN_OCTETS);
}

uint octet_k(uint first_k, uint i) {
  uint octet = octet_place(i).y;
  return run_start(first_k, octet / RUN_OCTETS) + 8u * (octet % RUN_OCTETS);
}

// K past the end is read as the last, from one place for all lanes. Activations that are not aligned are
// loaded when they are staged, and this reads the weights in their place.
void prefetch(uint first_k, uint zero) {
  uint k = ARGUMENT(K);
  FOR_EACH_UNIT(stage, i) {
    uint start = run_start(first_k, stage), lane = start < k ? LANE + zero : 0u;
    UNROLLED(t, RUN_CODE_TILES) {
      uint offset = min(start / CODE_TILE_K + t, (k - 1u) / CODE_TILE_K) * CODE_TILE_BYTES;
      next_code_tiles[UNIT(stage, i) * RUN_CODE_TILES + t] =
          load_code_tile(panels[i], offset, lane, 0u, false);
    }
    UNROLLED(h, OWN_HEADERS) {
      uint header = header_index(min(first_sub_block(start, h), k / SUB_BLOCK_LENGTH - 1u));
      uint offset = panel_code_bytes(k) + (header * MMA_M + lane % MMA_M) * PACKED_HEADER_BYTES;
      next_headers[UNIT(stage, i) * OWN_HEADERS + h] =
          load_span(advance(panels[i], offset), PACKED_HEADER_BYTES, HEADER_ALIGNMENT);
    }
  }
  bool is_wide = activations_are_aligned();
  UNROLLED(i, OWN_OCTETS) {
    Address line = is_wide ? activations_of(tile.slot, octet_place(i).x) : ADDRESS_ARGUMENT(MATRICES);
    next_tokens[i] = load_octet(line, is_wide ? octet_k(first_k, i) + zero : 0u, B_TYPE, true);
    next_norm_weights[i] = load_norm_weights(octet_k(first_k, i) + zero);
  }
}

void stage_tokens(uint first_k) {
  [[dont_flatten]] if (!activations_are_aligned()) {
    UNROLLED(i, OWN_OCTETS)
      next_tokens[i] =
          load_octet(activations_of(tile.slot, octet_place(i).x), octet_k(first_k, i), B_TYPE, false);
  }
  UNROLLED(i, OWN_OCTETS) {
    uvec2 place = octet_place(i);
    Run run = next_tokens[i];
    uvec4 words = uvec4(run.word[0], run.word[1], run.word[2], run.word[3]);
    if (ROUNDS_TOKENS) {
      Octet x = normed(run, next_norm_weights[i], place.x);
      token_amaxes[i] = max(token_amaxes[i], amax_of(x));
      float scale = is_scaling ? scale_for(amaxes[TILE_M + place.x]) : 1.0;
      precise vec4 low = x.low * scale, high = x.high * scale;
      words = uvec4(round_to_mma_type(low.xy), round_to_mma_type(low.zw), round_to_mma_type(high.xy),
                    round_to_mma_type(high.zw));
    }
    scratch[SCRATCH + place.x * COLUMN_STRIDE + place.y] =
        octet_k(first_k, i) < ARGUMENT(K) ? words : uvec4(0u);
  }
}

// Past the end of K they are zero.
void stage_scales(uint first_k) {
  FOR_EACH_UNIT(stage, i) {
    float row_scale = is_scaling ? scale_for(amaxes[PANEL(i) * MMA_M + LANE % MMA_M]) : 1.0;
    UNROLLED(h, OWN_HEADERS) {
      uint sub_block = first_sub_block(run_start(first_k, stage), h);
      Header header;
      UNROLLED(word, 5u)
        header.word[word] = span_word(next_headers[UNIT(stage, i) * OWN_HEADERS + h], word, HEADER_ALIGNMENT);
      UNROLLED(group, HEADER_GROUPS) {
        vec2 scale =
            packed_scale(header, sub_block % SUB_BLOCKS_PER_BLOCK / HEADER_SUB_BLOCKS * HEADER_GROUPS, group);
        scale = sub_block < ARGUMENT(K) / SUB_BLOCK_LENGTH ? in_f16_units(scale) : vec2(0.0);
        row_amaxes[i] = max(row_amaxes[i], abs(scale_size(scale)));
        uint place = (LANE / MMA_M * OWN_HEADERS + h) * HEADER_GROUPS + group;
        scratch[SCRATCH + SCALES_START + (UNIT(stage, i) * MMA_M + LANE % MMA_M) * ROW_QUADS + place / 4u]
               [place % 4u] = packFloat2x16(f16_scale(scale * row_scale));
      }
    }
  }
}

// A real copy, on which the next prefetch depends: see A_take_code_tiles.
uint take_code_tiles() {
  uint zero = opaque_zero(), bits = 0u;
  UNROLLED(i, UNITS * RUN_CODE_TILES)
    UNROLLED(word, CODE_TILE_WORDS) {
      code_tiles[i].word[word] = next_code_tiles[i].word[word] + zero;
      bits |= code_tiles[i].word[word];
    }
  return bits & zero;
}

void multiply_run(uint stage) {
  uvec4 scales[FRAGMENTS_M * LANE_CODES];
  UNROLLED(k_index, FRAGMENTS_K) {
    uint group = k_index * MMA_K / SCALE_LENGTH;
    B_Fragment tokens;
    coopMatLoad(tokens, scratch, SCRATCH + stage * RUN_OCTETS + k_index * MMA_K / 8u, COLUMN_STRIDE,
                gl_CooperativeMatrixLayoutColumnMajor);
    UNROLLED(i, FRAGMENTS_M) {
      uint first = i * LANE_CODES;
      UNROLLED(e, LANE_CODES) {
        if (twin_of(e) == e && k_index * MMA_K % (4u * SCALE_LENGTH) == 0u)
          scales[first + e] = scratch[SCRATCH + SCALES_START +
                                      (UNIT(stage, i) * MMA_M + element_rows[e]) * ROW_QUADS + group / 4u];
      }
      CodeTile code_tile = code_tiles[UNIT(stage, i) * RUN_CODE_TILES + k_index / CODE_TILE_FRAGMENTS];
      begin_fragment(code_tile, k_index % CODE_TILE_FRAGMENTS);
      A_Fragment weights;
      UNROLLED(pair, LESSER(LANE_CODES, uint(weights.length())) / 2u) {
        f16vec2 early = unpackFloat2x16(scales[first + twin_of(2u * pair)][group % 4u]);
        f16vec2 late = unpackFloat2x16(scales[first + twin_of(2u * pair + 1u)][group % 4u]);
        f16vec2 both = dequantize_f16(
            code_tile_values(code_tile, k_index % CODE_TILE_FRAGMENTS * (LANE_CODES / 2u) + pair),
            f16vec2(early.x, late.x), f16vec2(early.y, late.y));
        weights[2u * pair] = both.x;
        weights[2u * pair + 1u] = both.y;
      }
      sums[i] = coopMatMulAdd(weights, tokens, sums[i]);
    }
  }
}

void publish_amaxes() {
  UNROLLED(i, FRAGMENTS_M) {
    if (floatBitsToUint(row_amaxes[i]) >= 1u << 23)
      atomicMax(amaxes[PANEL(i) * MMA_M + LANE % MMA_M], floatBitsToUint(row_amaxes[i] * A_AMAX_FACTOR));
  }
  UNROLLED(i, OWN_OCTETS)
    if (ROUNDS_TOKENS) atomicMax(amaxes[TILE_M + octet_place(i).x], token_amaxes[i]);
}

// The first runs have been prefetched.
void accumulate(uint end_k, bool is_as_planned) {
  UNROLLED(i, FRAGMENTS_M) {
    sums[i] = Accumulator(0.0);
    row_amaxes[i] = 0.0;
  }
  UNROLLED(i, OWN_OCTETS) token_amaxes[i] = 0u;
  [[dont_unroll]] for (uint first_k = PARTIAL * RUN_K; first_k < end_k; first_k += STAGES * TILE_K) {
    sync_lanes();
    stage_tokens(first_k);
    stage_scales(first_k);
    prefetch(first_k + STAGES * TILE_K, take_code_tiles());
    sync_lanes();
    UNROLLED(stage, STAGES) multiply_run(stage);
  }
  if (!is_scaling) publish_amaxes();
  UNROLLED(i, FRAGMENTS_M) {
    sync_lanes();
    coopMatStore(sums[i], scratch, SCRATCH, MMA_M / 4u, gl_CooperativeMatrixLayoutColumnMajor);
    sync_lanes();
    UNROLLED(turn, DIVIDE_UP(TILE_N * MMA_M, LANES)) {
      uint place = (turn * LANES + LANE) % (TILE_N * MMA_M);
      // A driver whose fragments are not as planned gives NaN, never a wrong number.
      partial_sums[(PARTIAL * TILE_N + place / MMA_M) * TILE_M + PANEL(i) * MMA_M + place % MMA_M] =
          uintBitsToFloat(is_as_planned ? scratch[SCRATCH + place / 4u][place % 4u] : 0x7fc00000u);
    }
  }
}

float sum_of(uint row, uint column) {
  precise float roots =
      is_scaling ? uintBitsToFloat(amaxes[row]) * uintBitsToFloat(amaxes[TILE_M + column]) : 1.0;
  precise float total = 0.0;
  UNROLLED(partial, GRID_K) total += partial_sums[(partial * TILE_N + column) * TILE_M + row] * roots * roots;
  return total;
}

void process_item(uint item) {
  locate_tile(ARGUMENT(FIRST_ITEM) + item);
  uint expert = expert_of(tile.slot);
  UNROLLED(i, FRAGMENTS_M) {
    // Panels past the last are read as the last.
    uint row = PANEL(i) * MMA_M, number = min(tile.first_row + row % OUTPUT_ROWS, tile.rows - 1u) / MMA_M;
    uint own = exists(expert) ? expert : 0u;
    panels[i] = advance(
        HAS_TWO_SIDES && row >= OUTPUT_ROWS ? matrix_address(1u, 0u, own) : matrix_address(0u, 0u, own),
        number, ARGUMENT(A_STRIDE));
  }
  is_scaling = false;
  [[dont_unroll]] while (true) {
    prefetch(PARTIAL * RUN_K, 0u);
    if (!is_scaling) {
      load_addends();
      prepare_code_tiles();
      for (uint i = THREAD; i < TILE_M + TILE_N; i += THREADS) amaxes[i] = 0u;
      if (THREAD == 0u) needs_scales = 0u;
      find_norm_factors();
    }
    bool is_as_planned = subgroupAll(find_element_rows());
    barrier();
    accumulate(exists(expert) ? ARGUMENT(K) : 0u, is_as_planned);
    barrier();
    UNROLLED(i, OWN_RESULTS) {
      uvec2 place = result_place(i);
      if (is_stored(place))
        store_result(i,
                     vec2(sum_of(place.x, place.y), sum_of((SIDES - 1u) * OUTPUT_ROWS + place.x, place.y)));
    }
    if (is_scaling) break;
    for (uint i = THREAD; i < TILE_M + TILE_N; i += THREADS) {
      amaxes[i] = restoring_root(amaxes[i], i < TILE_M ? A_MIN_AMAX : MIN_DENSE_AMAX);
      if (amaxes[i] != floatBitsToUint(1.0)) needs_scales = 1u;
    }
    barrier();
    is_scaling = needs_scales != 0u;
    if (!is_scaling) break;
  }
}

#include "gemv/main.glsl"
