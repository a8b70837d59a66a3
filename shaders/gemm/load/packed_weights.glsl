// Packed quantized A in the matrix kernel. Codes go straight to registers. Scales are decoded once by the
// workgroup, and come back from shared memory as fragments whose columns are all alike, so that nothing
// here needs to know which row an element of a fragment belongs to.
#include "gemm/load/bundle_order.glsl"

const uint STEP_BUNDLES = GREATER(REPEAT_K / BUNDLE_UNITS, 1u);
Bundle A_bundles[STEP_BUNDLES * REPEAT_M], A_next_bundles[STEP_BUNDLES * REPEAT_M];
Source A_panels;
uint A_bundle_k, A_bundle_lane;

// An invocation decodes the scales of this many slices of one row, from one header.
const uint STEP_SLICES = GREATER(TILE_K / SLICE_LENGTH, 1u);
const uint SHARE = DIVIDE_UP(TILE_M * STEP_SLICES, THREADS);
const uint SCALE_RUN = LESSER(ALIGNMENT_OF(STEP_SLICES), LESSER(BLOCK_SLICES, SHARE >= 8u   ? 8u
                                                                              : SHARE >= 4u ? 4u
                                                                              : SHARE >= 2u ? 2u
                                                                                            : 1u));
const uint SCALE_RUNS = TILE_M * STEP_SLICES / SCALE_RUN;
const uint OWN_SCALE_RUNS = DIVIDE_UP(SCALE_RUNS, THREADS);
// The rows among them, as in gemm/load/run_slots.glsl.
const uint SCALE_SLOTS = THREADS % TILE_M == 0u ? 1u : OWN_SCALE_RUNS;
const uint HEADER_ALIGNMENT = ALIGNMENT_OF(HEADER_BYTES);
Span A_headers[OWN_SCALE_RUNS];
uint A_header_slice;

// [copy][scale or offset][group][row]
const uint SCALE_PLANE = STEP_SLICES * SLICE_SCALES * TILE_M;
const uint SCALE_COPY = HAS_OFFSET ? 2u * SCALE_PLANE : SCALE_PLANE;
shared float16_t A_scales[A_PACKED ? BUFFERS * SCALE_COPY : 1u];
A_Fragment A_scale_fragments[REPEAT_M], A_offset_fragments[REPEAT_M];

// Panels past the last are read as the last, and so is depth, whose scales are then zero.
Address panel_of(uint unit_row) {
  return advance(A_panels.matrix.address,
                 min(A_panels.first_row / UNIT_M + unit_row, (A_panels.rows - 1u) / UNIT_M),
                 A_panels.matrix.pitch);
}

void A_start_packed(Source source) {
  A_panels = source;
  A_bundle_k = source.first_k + worker_k() * REPEAT_K * UNIT_K;
  A_bundle_lane = gl_SubgroupInvocationID;
}

void A_read_bundles() {
  UNROLLED(depth, STEP_BUNDLES) {
    uint bundle = min(A_bundle_k / BUNDLE_DEPTH + depth, (A_panels.end_k - 1u) / BUNDLE_DEPTH);
    UNROLLED(i, REPEAT_M) {
      A_next_bundles[depth * REPEAT_M + i] =
          load_bundle(advance(panel_of(A_worker() * REPEAT_M + i), bundle * BUNDLE_BYTES), A_bundle_lane);
    }
  }
}

// A plain copy would be no instruction, so the next loads would need other registers, and NVIDIA's compiler
// would move them back in mid-step and wait for memory there. This copy is real, and those loads depend on
// it.
void A_take_bundles() {
  uint zero = hidden_zero(), bits = 0u;
  UNROLLED(i, STEP_BUNDLES * REPEAT_M) {
    UNROLLED(word, BUNDLE_WORDS) {
      A_bundles[i].word[word] = A_next_bundles[i].word[word] + zero;
      bits |= A_bundles[i].word[word];
    }
  }
  A_bundle_lane = gl_SubgroupInvocationID + (bits & zero);
  A_bundle_k += STEP_STRIDE;
}

bool owns_scale_run(uint i) { return (i + 1u) * THREADS <= SCALE_RUNS || i * THREADS + THREAD < SCALE_RUNS; }

// The row, and the first slice in the step.
uvec2 scale_run_place(uint i) {
  if (THREADS % TILE_M == 0u)
    return uvec2(THREAD % TILE_M, (THREAD / TILE_M + i * (THREADS / TILE_M)) * SCALE_RUN);
  uint run = i * THREADS + THREAD;
  return uvec2(run % TILE_M, run / TILE_M * SCALE_RUN);
}

void A_read_headers() {
  A_header_slice = A_panels.first_k / SLICE_LENGTH;
  UNROLLED(i, OWN_SCALE_RUNS) {
    uvec2 place = scale_run_place(i);
    uint header = header_index(min(A_header_slice + place.y, A_panels.end_k / SLICE_LENGTH - 1u));
    uint offset = panel_code_bytes(A_panels.depth) + (header * UNIT_M + place.x % UNIT_M) * HEADER_BYTES;
    A_headers[i] = load_span(advance(panel_of(place.x / UNIT_M), offset), HEADER_BYTES, HEADER_ALIGNMENT);
  }
  A_panels.first_k += STEP_STRIDE;
}

void A_publish_scales(uint copy, bool scales_rows) {
  UNROLLED(i, OWN_SCALE_RUNS) {
    if (!owns_scale_run(i)) continue;
    uvec2 place = scale_run_place(i);
    uint slice = A_header_slice + place.y;
    bool is_past_end = slice >= A_panels.end_k / SLICE_LENGTH;
    Header header;
    UNROLLED(word, 5u) header.word[word] = is_past_end ? 0u : span_word(A_headers[i], word, HEADER_ALIGNMENT);
    uint first_group = slice % BLOCK_SLICES / SCALE_RUN * (SCALE_RUN * SLICE_SCALES);
    UNROLLED(group, SCALE_RUN * SLICE_SCALES) {
      f16vec2 scale =
          watched_scale(scale_and_offset(header, first_group | group), i % SCALE_SLOTS, scales_rows);
      uint index = copy * SCALE_COPY + (place.y * SLICE_SCALES + group) * TILE_M + place.x;
      A_scales[index] = scale.x;
      if (HAS_OFFSET) A_scales[index + SCALE_PLANE] = scale.y;
    }
  }
}

f16vec2 bundle_values(Bundle bundle, uint pair) {
  uvec2 low = low_place(pair), high = high_place(pair);
  // An odd 4-bit code is decoded where it lies, which saves a shift.
  uint shift = low.y % 8u;
  uint codes = bundle.word[low.x] >> low.y - shift & ((1u << LOW_BITS) - 1u) * 0x00010001u << shift;
  if (HIGH_BITS != 0u) {
    uint target = LOW_BITS + shift, word = bundle.word[high.x];
    codes |= (high.y > target ? word >> high.y - target : word << target - high.y) &
             ((1u << HIGH_BITS) - 1u) * 0x00010001u << target;
  }
  return half_values(codes, shift);
}

A_Fragment A_packed_fragment(uint copy, uint row, uint depth) {
  if (depth * UNIT_K % SCALE_LENGTH == 0u) {
    uint group = worker_k() * (REPEAT_K * UNIT_K / SCALE_LENGTH) + depth * UNIT_K / SCALE_LENGTH;
    uint first = copy * SCALE_COPY + group * TILE_M + (A_worker() * REPEAT_M + row) * UNIT_M;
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
  Bundle bundle = A_bundles[depth / BUNDLE_UNITS * REPEAT_M + row];
  UNROLLED(i, LANE_CODES / 2u) {
    uint e = 2u * i;
    f16vec2 pair = half_weights(bundle_values(bundle, depth % BUNDLE_UNITS * (LANE_CODES / 2u) + i),
                                f16vec2(scales[e], scales[e + 1u]), f16vec2(offsets[e], offsets[e + 1u]));
    weights[e] = pair.x;
    weights[e + 1u] = pair.y;
  }
  return weights;
}
