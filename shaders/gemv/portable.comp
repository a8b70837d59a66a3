#version 460
// The `gemv` family at the portable level: quantized weights as they lie times a few tokens, in one dispatch.
// The workgroup quantizes TILE_K of the tokens into shared memory, and keeps them for all of its rows.
//
// In a turn, an invocation computes the terms of a run of sub-blocks in one row, while the blocks of the next
// turn are on their way. The terms pass through shared memory to one invocation for each chunk, and the
// chunks' sums to one for each result. Each adds in order.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "fusion/functions.glsl"
#include "fusion/pinned_stages.glsl"
#include "gemv/arguments.glsl"
#include "common/span.glsl"
Span load_staged_span(Address address, uint bytes, uint alignment);
#define load_block_span load_staged_span
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"
#include "gemv/activations.glsl"
#include "gemv/results.glsl"

#include "gemm/load/int8_weights.glsl"
#include "gemm/portable/activation.glsl"
#include "gemm/portable/quantize.glsl"
#include "gemm/portable/terms.glsl"
#include "gemv/ordered_stages.glsl"

// Neighbours take neighbouring K.
#define OWN_K (THREAD % GRID_K)
#define OWN_M (THREAD / GRID_K)

const uint RUN = GREATER(MMA_K / SUB_BLOCK_LENGTH, 1u), CHUNK_TERMS = 16u;
const uint SPAN_RUNS = GRID_K * FRAGMENTS_K, SPAN_SUB_BLOCKS = SPAN_RUNS * RUN;
const uint SPAN_CHUNKS = GREATER(SPAN_SUB_BLOCKS / CHUNK_TERMS, 1u),
           ROW_CHUNKS = GREATER(GRID_K * RUN / CHUNK_TERMS, 1u);

#include "gemv/staged_blocks.glsl"

// [half][column][sub-block of a run][run], in which order no two invocations' reads meet in a bank.
shared uvec4 token_bytes[2u * TILE_N * SPAN_SUB_BLOCKS];
// Each sub-block's amax, which gives way to its scale; and the sum of its bytes.
shared uvec2 token_factors[TILE_N * SPAN_SUB_BLOCKS];
// A turn's terms as [column][row][chunk][term], with a spare quad after each chunk that avoids bank
// conflicts. While tokens are staged, it holds their octets' amaxes as [round % 2][sub-block][octet].
const uint CHUNK_QUADS = CHUNK_TERMS / 4u + 1u, TURN_CHUNKS = TILE_N * GRID_M * ROW_CHUNKS;
shared uvec4 scratch[GREATER(TURN_CHUNKS * CHUNK_QUADS, THREADS / 2u)];
// [chunk][column][row]
shared float chunk_sums[SPAN_CHUNKS * TILE_N * TILE_M];
// Not zero once this item may have met a term that the device's floats cannot add as IEEE 754 does.
shared uint has_unsafe_terms;

uint expert;

uint token_place(uint column, uint run, uint i) { return (column * RUN + i) * SPAN_RUNS + run; }

// A turn's place is its first row in the tile, and its first run in the span.
bool is_up(uvec2 place) { return HAS_TWO_SIDES && place.x + OWN_M >= OUTPUT_ROWS; }
uint row_at(uvec2 place) { return place.x + OWN_M - (is_up(place) ? OUTPUT_ROWS : 0u); }
uint first_block(uint first_k, uvec2 place) {
  return (first_k / MMA_K + place.y) * RUN / SUB_BLOCKS_PER_BLOCK;
}
#define OF_SIDE(place, field) \
  (is_up(place) ? matrix_address(1u, field, expert) : matrix_address(0u, field, expert))

void prefetch(uint first_k, uvec2 place) {
  prefetch_segment(
      advance(OF_SIDE(place, 0u), min(tile.first_row + row_at(place), tile.rows - 1u), ARGUMENT(A_STRIDE)),
      first_block(first_k, place));
}

// Past the end of K the scales are zero.
void stage_tokens(uint first_k) {
  uint end_k = min(first_k + TILE_K, ARGUMENT(K)), parity = 0u;
  barrier();
  FOR_EACH_ROUND(round_k, first_k, end_k) {
    uint octet = (round_k - first_k + OWN_OCTET_K) / 8u, neighbours = (parity + THREAD) / 4u;
    Octet x = normed_octet();
    prefetch_after(round_k, end_k);
    scratch[neighbours][THREAD % 4u] = largest_of(largest_of(0u, x.low), x.high);
    barrier();
    if (first_k + 8u * octet < end_k) {
      uint amax = largest_of(0u, uintBitsToFloat(scratch[neighbours]));
      uint at = token_place(OWN_COLUMN, octet / 4u / RUN, octet / 4u % RUN);
      token_factors[at].x = amax;
      at += octet / 2u % 2u * TILE_N * SPAN_SUB_BLOCKS;
      token_bytes[at][octet % 2u * 2u] = quantized_quad(x.low, amax);
      token_bytes[at][octet % 2u * 2u + 1u] = quantized_quad(x.high, amax);
    }
    parity ^= THREADS;
  }
  barrier();
  [[dont_unroll]] for (uint at = THREAD; at < TILE_N * SPAN_SUB_BLOCKS; at += THREADS) {
    int sum = 0;
    UNROLLED(side, 2u)
      sum = add_dots(token_bytes[side * TILE_N * SPAN_SUB_BLOCKS + at], uvec4(0x01010101u), sum);
    bool is_inside = first_k + (at % SPAN_RUNS * RUN + at / SPAN_RUNS % RUN) * SUB_BLOCK_LENGTH < end_k;
    uint scale = quantized_scale(is_inside ? token_factors[at].x : 0u);
    token_factors[at] = uvec2(scale, floatBitsToUint(float(sum)));
    if (!are_safe_factors(vec4(uintBitsToFloat(scale)))) atomicOr(has_unsafe_terms, 1u);
  }
  barrier();
}

#define OWN_TERM(column, i)                                               \
  scratch[((column)*THREADS + THREAD) * RUN / CHUNK_TERMS * CHUNK_QUADS + \
          (THREAD * RUN % CHUNK_TERMS + (i)) / 4u][(THREAD * RUN + (i)) % 4u]

// Of sub-block `i` of this invocation's run, for each column. `source` reads the staged segment.
vec4 terms_of(Source source, uint first_k, uvec2 place, uint i) {
#ifdef HAS_SEPARATE_HEADERS
  const bool HAS_F16_FACTORS = false;
#else
  const bool HAS_F16_FACTORS = !HAS_WIDE_SCALES;
#endif
  const uint GROUP = LESSER(RUN, LARGEST_GROUP);
  uint run = place.y + OWN_K;
  Int8SubBlock weights = to_int8_sub_block(read_sub_block(
      source, row_at(place), (first_k / MMA_K + run) * (RUN / GROUP) + i / GROUP, GROUP, i % GROUP));
  // Those that come from a finite f16 are safe, and header_f16 looks for the others.
  if (!HAS_F16_FACTORS) fail_if(!are_safe_factors(weights.factors.xyxy));
  Terms terms = NO_TERMS;
  UNROLLED(column, TILE_N) {
    uint at = token_place(column, run, i);
    set_term(
        terms, column % 4u, weights,
        with_half_sums(Int8SubBlock(uvec4[2](token_bytes[at], token_bytes[TILE_N * SPAN_SUB_BLOCKS + at]),
                                    uintBitsToFloat(token_factors[at]), vec2(0.0))));
  }
  if (IS_TRYING) return device_terms(terms);
  return pinned_terms(terms);
}

void add_chunk(uint chunk, uvec2 place) {
  uint first = chunk * CHUNK_QUADS, row = chunk / ROW_CHUNKS;
  vec4 sum = vec4(0.0);
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && has_unsafe_terms == 0u) {
    UNROLLED(quad, CHUNK_TERMS / 4u) {
      vec4 terms = uintBitsToFloat(scratch[first + quad]);
      UNROLLED(e, 4u) sum = device_sum(sum, vec4(terms[e]));
    }
  }
  else {
    [[dont_unroll]] for (uint i = 0u; i < CHUNK_TERMS; ++i) sum =
        pinned_sum(sum, vec4(uintBitsToFloat(scratch[first + i / 4u][i % 4u])));
  }
  uint number = place.y * RUN / CHUNK_TERMS + chunk % ROW_CHUNKS;
  chunk_sums[(number * TILE_N + row / GRID_M) * TILE_M + place.x + row % GRID_M] = sum.x;
}

// The first turn's weights have been prefetched, and so are those of the next span.
void multiply_span(uint first_k) {
  uint runs = DIVIDE_UP(min(ARGUMENT(K) - first_k, TILE_K), GRID_K * MMA_K) * GRID_K;
  bool has_safe_tokens = has_unsafe_terms == 0u;
  [[dont_unroll]] for (uvec2 place = uvec2(0u), next; place.x < TILE_M; place = next) {
    Address origin = uvec2(stage_segment() - first_block(first_k, place) * BLOCK_BYTES, 0u);
    Source source = Source(Matrix(origin, uvec2(0u)), tile.first_row, tile.rows, 0u, ARGUMENT(K), ARGUMENT(K),
                           OF_SIDE(place, MATRIX_SCALES), OF_SIDE(place, MATRIX_ZEROS));
    next = place.y + GRID_K < runs ? place + uvec2(0u, GRID_K) : uvec2(place.x + GRID_M, 0u);
    prefetch(next.x < TILE_M ? first_k : first_k + TILE_K, next.x < TILE_M ? next : uvec2(0u));
    barrier();
    float terms[RUN * TILE_N];
    TRY_ON_DEVICE(UNROLLED(i, RUN) {
      vec4 found = terms_of(source, first_k, place, i);
      UNROLLED(column, TILE_N) terms[column * RUN + i] = found[column % 4u];
    })
    if (ROUNDS_TO_NEAREST)
      UNROLLED(i, RUN * TILE_N) OWN_TERM(i / RUN, i % RUN) = floatBitsToUint(terms[i]);
    [[dont_flatten]] if (has_failed || !has_safe_tokens) {
      atomicOr(has_unsafe_terms, 1u);
      [[dont_unroll]] for (uint i = 0u; i < RUN; ++i) {
        vec4 found = terms_of(source, first_k, place, i);
        UNROLLED(column, TILE_N) OWN_TERM(column, i) = floatBitsToUint(found[column % 4u]);
      }
    }
    barrier();
    [[dont_unroll]] for (uint chunk = THREAD; chunk < TURN_CHUNKS; chunk += THREADS) add_chunk(chunk, place);
  }
  barrier();
}

// Of the gate and the up product, or of the one product twice.
vec4 chunk_sums_of(uint chunk, uvec2 place) {
  uint at = (chunk * TILE_N + place.y) * TILE_M + place.x;
  return vec2(chunk_sums[at], chunk_sums[at + TILE_M - OUTPUT_ROWS]).xyxy;
}

vec2 with_chunks(vec2 total, uint chunks, uvec2 place) {
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && has_unsafe_terms == 0u) {
    UNROLLED(chunk, SPAN_CHUNKS)
      if (chunk < chunks) total = device_sum(total.xyxy, chunk_sums_of(chunk, place)).xy;
    return total;
  }
  [[dont_unroll]] for (uint chunk = 0u; chunk < chunks; ++chunk) total =
      pinned_sum(total.xyxy, chunk_sums_of(chunk, place)).xy;
  return total;
}

void process_item(uint item) {
  locate_tile(ARGUMENT(FIRST_ITEM) + item);
  bool has_sums = exists(expert_of(tile.slot));
  expert = has_sums ? expert_of(tile.slot) : 0u;
  prefetch_round(0u);
  prefetch(0u, uvec2(0u));
  load_addends();
  prepare_format();
  if (THREAD == 0u) has_unsafe_terms = 0u;
  find_norm_factors();
  vec2 totals[OWN_RESULTS];
  UNROLLED(i, OWN_RESULTS) totals[i] = vec2(0.0);
  [[dont_unroll]] for (uint first_k = 0u; has_sums && first_k < ARGUMENT(K); first_k += TILE_K) {
    stage_tokens(first_k);
    multiply_span(first_k);
    uint chunks = DIVIDE_UP(min(ARGUMENT(K) - first_k, TILE_K), CHUNK_TERMS * SUB_BLOCK_LENGTH);
    UNROLLED(i, OWN_RESULTS)
      if (is_stored(result_place(i))) totals[i] = with_chunks(totals[i], chunks, result_place(i));
  }
  UNROLLED(i, OWN_RESULTS)
    if (is_stored(result_place(i))) store_result(i, totals[i]);
}

#include "gemv/main.glsl"
