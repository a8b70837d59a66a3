// Each subgroup's own piece of shared memory, through which a fragment's elements get known positions. It
// holds MMA_M rows of STRIP floats. A lane owns part of one row.
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// The keys that make whole fragments both of scores and of weights.
const uint STRIP = GREATER(MMA_N, MMA_K);
const uint SCRATCH_STRIDE = (STRIP / 4u) | 1u, ROW_PARTS = LANES / MMA_M;
const uint ELEMENTS = MMA_M * MMA_N / LANES;  // Of an accumulator in one lane, unless lanes hold copies.
shared uvec4 scratch[THREADS / LANES * MMA_M * SCRATCH_STRIDE];

#define SCRATCH_START (gl_SubgroupID * MMA_M * SCRATCH_STRIDE)
#define OWN_ROW (gl_SubgroupInvocationID / ROW_PARTS)
#define OWN_PART (gl_SubgroupInvocationID % ROW_PARTS)
#define OWN_SCRATCH(place) scratch[SCRATCH_START + OWN_ROW * SCRATCH_STRIDE + (place)]
// This lane's share of `count` places in its row.
#define FOR_OWN(place, count)                                                           \
  [[unroll]] for (uint turn = 0u, place = OWN_PART; turn < DIVIDE_UP(count, ROW_PARTS); \
                  ++turn, place += ROW_PARTS) if ((count) % ROW_PARTS == 0u || place < (count))

void sync_lanes() {
  if (LANES_IN_LOCKSTEP) {
    subgroupMemoryBarrierShared();
  } else {
    subgroupBarrier();
  }
}

vec4 scratch_quad(uint quad) { return uintBitsToFloat(OWN_SCRATCH(quad)); }

void store_scratch(Accumulator fragment, uint first_quad) {
  sync_lanes();
  coopMatStore(fragment, scratch, SCRATCH_START + first_quad, SCRATCH_STRIDE, BY_ROWS);
  sync_lanes();
}

// Of what the lanes have written since a barrier.
Accumulator load_scratch() {
  sync_lanes();
  Accumulator fragment;
  coopMatLoad(fragment, scratch, SCRATCH_START, SCRATCH_STRIDE, BY_ROWS);
  return fragment;
}

A_Fragment load_scratch_operand() {
  sync_lanes();
  A_Fragment fragment;
  coopMatLoad(fragment, scratch, SCRATCH_START, SCRATCH_STRIDE, BY_ROWS);
  return fragment;
}

// Each lane gives the value of its own row.
Accumulator row_fragment(float value) {
  sync_lanes();
  FOR_OWN(quad, MMA_N / 4u) OWN_SCRATCH(quad) = uvec4(floatBitsToUint(value));
  return load_scratch();
}

uvec4 narrow_octet(vec4 first, vec4 last) {
  return uvec4(round_to_mma_type(first.xy), round_to_mma_type(first.zw), round_to_mma_type(last.xy),
               round_to_mma_type(last.zw));
}

// Whether an accumulator and a left operand hold the same position in each of their elements. The row and the
// column are asked in turn, because bf16 has no room for both.
bool orders_agree() {
  Accumulator positions;
  A_Fragment operand;
  if (MMA_N != MMA_K || positions.length() != ELEMENTS || operand.length() != ELEMENTS) return false;
  bool agrees = true;
  [[dont_unroll]] for (uint asks_row = 0u; asks_row < 2u; ++asks_row) {
#define POSITIONS(quad) (asks_row != 0u ? vec4(OWN_ROW) : vec4(0.0, 1.0, 2.0, 3.0) + float(4u * (quad)))
    sync_lanes();
    FOR_OWN(quad, MMA_N / 4u) OWN_SCRATCH(quad) = floatBitsToUint(POSITIONS(quad));
    positions = load_scratch();
    sync_lanes();
    FOR_OWN(octet, MMA_K / 8u)
    OWN_SCRATCH(octet) = narrow_octet(POSITIONS(2u * octet), POSITIONS(2u * octet + 1u));
    operand = load_scratch_operand();
#undef POSITIONS
    UNROLLED(e, ELEMENTS) agrees = agrees && float(operand[e]) == positions[e];
  }
  return subgroupAll(agrees);
}
