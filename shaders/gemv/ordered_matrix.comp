#version 460
// The `gemv_matrix` family at the batch level: prepacked quantized weights times a few tokens, in one
// dispatch, with the bits of gemm/matrix.comp. So it too dequantizes to f16, and scales a row or a token only
// if its amax does not fit: the tile is then taken again.
//
// Each of the GRID_K interleaved partial sums is a subgroup's, which meets the others only at the end. In a
// step it takes STAGES of its runs of K in one panel of rows, while the next are on their way. The workgroup
// stages the tokens for a span of steps, and if that is all of K they serve all of its panels.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
#define KEEPS_SUBNORMALS
#include "common/prelude.glsl"

#include "common/row_scales.glsl"
#include "gemm/mma/fragments.glsl"
#include "pinned/arithmetic.glsl"
#include "fusion/functions.glsl"
#include "fusion/pinned_stages.glsl"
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
#define FIRST_K (gl_SubgroupID % GRID_K * RUN_K)
#define FIRST_ROW(panel) ((gl_SubgroupID / GRID_K * FRAGMENTS_M + (panel)) * MMA_M)

const uint RUN_K = FRAGMENTS_K * MMA_K, RUN_OCTETS = RUN_K / 8u,
           RUN_GROUPS = GREATER(RUN_K / SCALE_LENGTH, 1u);
const uint RUN_CODE_TILES = GREATER(FRAGMENTS_K / CODE_TILE_FRAGMENTS, 1u), STEP_K = STAGES * TILE_K;
const uint SPAN_K = STEP_K * GREATER(8192u / GREATER(TILE_N * STEP_K, 1u), 1u);

// A lane works out all the scales of one row in a run, which is a line.
const uint LINES = STAGES * MMA_M, OWN_LINES = DIVIDE_UP(LINES, LANES),
           LINE_QUADS = DIVIDE_UP(RUN_GROUPS, 4u);
#define OWN_LINE(i) (((i)*LANES + LANE) % LINES)
const uint RUN_SUB_BLOCKS = GREATER(RUN_K / SUB_BLOCK_LENGTH, 1u),
           HEADER_SUB_BLOCKS = LESSER(RUN_SUB_BLOCKS, SUB_BLOCKS_PER_BLOCK);
const uint LINE_HEADERS = RUN_SUB_BLOCKS / HEADER_SUB_BLOCKS,
           HEADER_GROUPS = HEADER_SUB_BLOCKS * SUB_BLOCK_SCALES;

// [fragment][token][octet]. A fragment's columns past the tile's read whatever follows, and their sums are
// dropped.
const uint FRAGMENT_OCTETS = GREATER(MMA_K / 8u, 1u), TOKEN_OCTETS = TILE_N * SPAN_K / 8u;
shared uvec4 tokens[TOKEN_OCTETS + MMA_N * FRAGMENT_OCTETS];
// A subgroup's lines of scales, which give way to a fragment of sums.
const uint SCRATCH_SIZE = GREATER(LINES * LINE_QUADS, MMA_M* MMA_N / 4u);
shared uvec4 scratch[THREADS / LANES * SCRATCH_SIZE];
#define SCRATCH (gl_SubgroupID * SCRATCH_SIZE)

shared float partial_sums[GRID_K * TILE_N * TILE_M];
// The rows', and then the tokens'. They become restoring roots.
shared uint amaxes[TILE_M + TILE_N];
#define FOR_OWN_AMAXES(i) [[dont_unroll]] for (uint i = THREAD; i < TILE_M + TILE_N; i += THREADS)
shared uint needs_scales;
bool is_scaling;

CodeTile code_tiles[STAGES * RUN_CODE_TILES], next_code_tiles[STAGES * RUN_CODE_TILES];
Header headers[OWN_LINES * LINE_HEADERS];
Span next_headers[OWN_LINES * LINE_HEADERS];
uint expert, element_rows[LANE_CODES];

const bool ROUNDS_TOKENS = B_TYPE != TYPE_F16 || NORM != 0u;

// Whether the quirks tell that an element of the sums lies in columns 8 to 15. Dropping those saves half of
// the MMAs.
bool is_dropped(uint element) {
  return FRAGMENT_ROW_LANES == 4u && LANE_CODES == 8u && MMA_N == 16u &&
         (element & (SWAP_MIDDLE_WORDS ? 2u : 4u)) != 0u;
}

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
    scratch[SCRATCH + MMA_N / 4u + LANE] = (8u * LANE + uvec4(0u, 2u, 4u, 6u)) * 0x00010001u + 0x64016400u;
  if (LANE < MMA_N / 4u) scratch[SCRATCH + LANE] = floatBitsToUint(vec4(4u * LANE + uvec4(0u, 1u, 2u, 3u)));
  sync_lanes();
  A_Fragment numbers;
  coopMatLoad(numbers, scratch, SCRATCH + MMA_N / 4u, 0u, gl_CooperativeMatrixLayoutColumnMajor);
  if (uint(numbers.length()) != LANE_CODES) return false;
  UNROLLED(e, LANE_CODES) element_rows[e] = packFloat2x16(f16vec2(numbers[e])) % MMA_M;
  bool agrees = true;
  UNROLLED(e, LANE_CODES) agrees = agrees && element_rows[e] == element_rows[twin_of(e)];
  Accumulator columns;
  coopMatLoad(columns, scratch, SCRATCH, 0u, gl_CooperativeMatrixLayoutRowMajor);
  UNROLLED(e, uint(columns.length())) agrees = agrees && (!is_dropped(e) || columns[e] >= 8.0);
  return agrees;
}

// Panels past the last are read as the last.
Address panel_address(uint panel) {
  uint row = FIRST_ROW(panel), number = min(tile.first_row + row % OUTPUT_ROWS, tile.rows - 1u) / MMA_M;
  Address matrix =
      HAS_TWO_SIDES && row >= OUTPUT_ROWS ? matrix_address(1u, 0u, expert) : matrix_address(0u, 0u, expert);
  return advance(matrix, number, ARGUMENT(A_STRIDE));
}

uint first_sub_block(uint first_k, uint line, uint header) {
  return (first_k + line / MMA_M * TILE_K) / RUN_K * RUN_SUB_BLOCKS + header * HEADER_SUB_BLOCKS;
}

// K past the end is read as the last. If `lanes` is zero, all lanes read one place.
void prefetch(Address panel, uint first_k, uint lanes, uint zero) {
  uint k = ARGUMENT(K), lane = (LANE & lanes) + zero;
  // If a block is made of whole runs, a run's loads share one address.
  const uint SHARING = SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH % RUN_K == 0u ? RUN_CODE_TILES : 1u;
  UNROLLED(stage, STAGES)
    UNROLLED(t, RUN_CODE_TILES) {
      uint number = min((first_k + stage * TILE_K) / CODE_TILE_K + t - t % SHARING,
                        (k - 1u) / CODE_TILE_K + 1u - SHARING);
      next_code_tiles[stage * RUN_CODE_TILES + t] =
          load_code_tile(panel, number * CODE_TILE_BYTES, lane, t % SHARING, true);
    }
  UNROLLED(i, OWN_LINES)
    UNROLLED(h, LINE_HEADERS) {
      uint header = header_index(min(first_sub_block(first_k, OWN_LINE(i), h), k / SUB_BLOCK_LENGTH - 1u));
      uint offset = panel_code_bytes(k) + (header * MMA_M + lane % MMA_M) * PACKED_HEADER_BYTES;
      next_headers[i * LINE_HEADERS + h] =
          load_span(advance(panel, offset), PACKED_HEADER_BYTES, HEADER_ALIGNMENT);
    }
}

// As far as the last step reaches, which may be past the end of K.
void stage_tokens(uint first_k) {
  uint end_k = first_k + min(DIVIDE_UP(ARGUMENT(K) - first_k, STEP_K) * STEP_K, SPAN_K), amax = 0u;
  float scale = is_scaling ? scale_for(amaxes[TILE_M + OWN_COLUMN]) : 1.0;
  FOR_EACH_ROUND(round_k, first_k, end_k) {
    uvec4 words = uvec4(next_run.word[0], next_run.word[1], next_run.word[2], next_run.word[3]);
    if (ROUNDS_TOKENS) {
      Octet x = normed_octet();
      amax = max(amax, amax_of(x));
      precise vec4 low = x.low * scale, high = x.high * scale;
      words = uvec4(round_to_mma_type(low.xy), round_to_mma_type(low.zw), round_to_mma_type(high.xy),
                    round_to_mma_type(high.zw));
    }
    uint k = round_k + OWN_OCTET_K, octet = (k - first_k) / 8u;
    if (k < end_k) {
      tokens[(octet / FRAGMENT_OCTETS * TILE_N + OWN_COLUMN) * FRAGMENT_OCTETS + octet % FRAGMENT_OCTETS] =
          k < ARGUMENT(K) ? words : uvec4(0u);
    }
    prefetch_after(round_k, end_k);
  }
  if (ROUNDS_TOKENS && !is_scaling) atomicMax(amaxes[TILE_M + OWN_COLUMN], amax);
}

// Past the end of K they are zero.
void stage_scales(uint first_k, float row_scale, inout float amax) {
  UNROLLED(i, OWN_LINES) {
    uvec4 quads[LINE_QUADS];
    UNROLLED(quad, LINE_QUADS) quads[quad] = uvec4(0u);
    UNROLLED(h, LINE_HEADERS) {
      uint sub_block = first_sub_block(first_k, OWN_LINE(i), h);
      Header header = headers[i * LINE_HEADERS + h];
      UNROLLED(group, HEADER_GROUPS) {
        vec2 scale = in_f16_units(packed_scale(
            header, sub_block % SUB_BLOCKS_PER_BLOCK / HEADER_SUB_BLOCKS * HEADER_GROUPS, group));
        amax = max(amax, abs(scale_size(scale)));
        uint place = h * HEADER_GROUPS + group, word = packFloat2x16(f16_scale(scale * row_scale));
        quads[place / 4u][place % 4u] = sub_block < ARGUMENT(K) / SUB_BLOCK_LENGTH ? word : 0u;
      }
    }
    UNROLLED(quad, LINE_QUADS) scratch[SCRATCH + OWN_LINE(i) * LINE_QUADS + quad] = quads[quad];
  }
}

// A real copy, on which the next prefetch depends: see A_take_code_tiles.
uint take_step() {
  uint zero = opaque_zero(), bits = 0u;
  UNROLLED(i, STAGES * RUN_CODE_TILES)
    UNROLLED(word, CODE_TILE_WORDS) {
      code_tiles[i].word[word] = next_code_tiles[i].word[word] + zero;
      bits |= code_tiles[i].word[word];
    }
  UNROLLED(i, OWN_LINES * LINE_HEADERS)
    UNROLLED(word, 5u) {
      headers[i].word[word] = span_word(next_headers[i], word, HEADER_ALIGNMENT) + zero;
      if (4u * word < PACKED_HEADER_BYTES) bits |= headers[i].word[word];
    }
  return bits & zero;
}

void multiply_run(uint stage, uint first_octet, inout Accumulator sums) {
  uvec4 scales[LANE_CODES];
  UNROLLED(k_index, FRAGMENTS_K) {
    uint group = k_index * MMA_K / SCALE_LENGTH;
    B_Fragment columns;
    coopMatLoad(columns, tokens, first_octet + k_index * TILE_N * FRAGMENT_OCTETS,
                TILE_N == 1u ? 0u : FRAGMENT_OCTETS, gl_CooperativeMatrixLayoutColumnMajor);
    UNROLLED(e, LANE_CODES) {
      if (twin_of(e) == e && k_index * MMA_K % (4u * SCALE_LENGTH) == 0u)
        scales[e] = scratch[SCRATCH + (stage * MMA_M + element_rows[e]) * LINE_QUADS + group / 4u];
    }
    CodeTile code_tile = code_tiles[stage * RUN_CODE_TILES + k_index / CODE_TILE_FRAGMENTS];
    begin_fragment(code_tile, k_index % CODE_TILE_FRAGMENTS);
    A_Fragment weights;
    UNROLLED(pair, LESSER(LANE_CODES, uint(weights.length())) / 2u) {
      f16vec2 early = unpackFloat2x16(scales[twin_of(2u * pair)][group % 4u]);
      f16vec2 late = unpackFloat2x16(scales[twin_of(2u * pair + 1u)][group % 4u]);
      f16vec2 both = dequantize_f16(
          code_tile_values(code_tile, k_index % CODE_TILE_FRAGMENTS * (LANE_CODES / 2u) + pair),
          f16vec2(early.x, late.x), f16vec2(early.y, late.y));
      weights[2u * pair] = both.x;
      weights[2u * pair + 1u] = both.y;
    }
    sums = coopMatMulAdd(weights, columns, sums);
  }
}

void store_partial_sums(uint panel, Accumulator sums, bool is_as_planned) {
  UNROLLED(e, uint(sums.length()))
    if (is_dropped(e)) sums[e] = 0.0;
  sync_lanes();
  coopMatStore(sums, scratch, SCRATCH, MMA_M / 4u, gl_CooperativeMatrixLayoutColumnMajor);
  sync_lanes();
  UNROLLED(turn, DIVIDE_UP(TILE_N * MMA_M, LANES)) {
    uint place = (turn * LANES + LANE) % (TILE_N * MMA_M);
    // A driver whose fragments are not as planned gives NaN, never a wrong number.
    partial_sums[(gl_SubgroupID % GRID_K * TILE_N + place / MMA_M) * TILE_M + FIRST_ROW(panel) +
                 place % MMA_M] =
        uintBitsToFloat(is_as_planned ? scratch[SCRATCH + place / 4u][place % 4u] : 0x7fc00000u);
  }
}

// Its first step has been prefetched, and so is that of the next panel.
void multiply_panel(uint panel, uint end_k, bool is_as_planned) {
  uint own_row = FIRST_ROW(panel) + LANE % MMA_M;
  float row_scale = is_scaling ? scale_for(amaxes[own_row]) : 1.0, amax = 0.0;
  Address own = panel_address(panel), following = panel_address(min(panel + 1u, FRAGMENTS_M - 1u));
  Accumulator sums = Accumulator(0.0);
  [[dont_unroll]] for (uint span_k = 0u; span_k < end_k; span_k += SPAN_K) {
    if (panel == 0u || end_k > SPAN_K) {
      barrier();
      stage_tokens(span_k);
      barrier();
    }
    [[dont_unroll]] for (uint k = FIRST_K; k < min(end_k - span_k, SPAN_K); k += STEP_K) {
      bool goes_on = span_k + k + STEP_K < end_k;
      prefetch(goes_on ? own : following, goes_on ? span_k + k + STEP_K : FIRST_K,
               goes_on || panel + 1u < FRAGMENTS_M ? ~0u : 0u, take_step());
      sync_lanes();
      stage_scales(span_k + k, row_scale, amax);
      sync_lanes();
      UNROLLED(stage, STAGES) multiply_run(stage, (k + stage * TILE_K) / 8u * TILE_N, sums);
    }
  }
  if (!is_scaling && floatBitsToUint(amax) >= 1u << 23)
    atomicMax(amaxes[own_row], floatBitsToUint(amax * A_AMAX_FACTOR));
  store_partial_sums(panel, sums, is_as_planned);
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
  uint end_k = exists(expert_of(tile.slot)) ? ARGUMENT(K) : 0u;
  expert = end_k != 0u ? expert_of(tile.slot) : 0u;
  is_scaling = false;
  prefetch_round(0u);
  [[dont_unroll]] while (true) {
    prefetch(panel_address(0u), FIRST_K, ~0u, 0u);
    bool is_as_planned = subgroupAll(find_element_rows());
    if (!is_scaling) {
      load_addends();
      prepare_code_tiles();
      FOR_OWN_AMAXES(i) amaxes[i] = 0u;
      if (THREAD == 0u) needs_scales = 0u;
      find_norm_factors();
    }
    [[dont_unroll]] for (uint panel = 0u; panel < FRAGMENTS_M; ++panel)
        multiply_panel(panel, end_k, is_as_planned);
    barrier();
    UNROLLED(i, OWN_RESULTS) {
      uvec2 place = result_place(i);
      if (is_stored(place))
        store_result(i,
                     vec2(sum_of(place.x, place.y), sum_of((SIDES - 1u) * OUTPUT_ROWS + place.x, place.y)));
    }
    if (is_scaling) break;
    FOR_OWN_AMAXES(i) {
      amaxes[i] = restoring_root(amaxes[i], i < TILE_M ? A_MIN_AMAX : MIN_DENSE_AMAX);
      if (amaxes[i] != floatBitsToUint(1.0)) needs_scales = 1u;
    }
    barrier();
    is_scaling = needs_scales != 0u;
    if (!is_scaling) break;
  }
}

#include "gemv/main.glsl"
