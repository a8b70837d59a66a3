// The specialization constants of the library's kernels, numbered as Constant in
// host/ops/gemm/shader_interface.h. Kernels compute D[m, n] = sum over k of A[m, k] * B[n, k], so both
// operands are rows along K.

// A workgroup's tile. TILE_K is the K of one step, which is one iteration of the K loop.
layout(constant_id = 1) const uint TILE_M = 64u;
layout(constant_id = 2) const uint TILE_N = 64u;
layout(constant_id = 3) const uint TILE_K = 16u;
// The tile is the grid times the fragments times the MMA shape. The grid counts subgroups in the matrix
// kernels, and invocations elsewhere; each takes FRAGMENTS_* fragments in a step. A fragment is one block of
// the MMA shape, which is what one multiply-accumulate instruction handles.
layout(constant_id = 4) const uint GRID_M = 1u;
layout(constant_id = 5) const uint GRID_N = 1u;
layout(constant_id = 6) const uint GRID_K = 1u;
layout(constant_id = 7) const uint FRAGMENTS_M = 1u;
layout(constant_id = 8) const uint FRAGMENTS_N = 1u;
layout(constant_id = 9) const uint FRAGMENTS_K = 1u;
layout(constant_id = 10) const uint MMA_M = 16u;
layout(constant_id = 11) const uint MMA_N = 16u;
layout(constant_id = 12) const uint MMA_K = 16u;
layout(constant_id = 13) const uint LANES = 32u;  // The subgroup size.
// The steps that shared memory holds: 2 is double buffering. It is also the prefetch distance of packed dense
// operands, in fragments along K.
layout(constant_id = 14) const uint STAGES = 1u;
// The fragments of one subgroup that pass through shared memory together in the epilogue store.
layout(constant_id = 15) const uint EPILOGUE_FRAGMENTS = 1u;

layout(constant_id = 16) const uint A_TYPE = 0u;
layout(constant_id = 17) const uint B_TYPE = 0u;
layout(constant_id = 18) const bool A_K_MAJOR = true;
layout(constant_id = 19) const bool B_K_MAJOR = true;
layout(constant_id = 20) const bool A_PACKED = false;
layout(constant_id = 21) const bool B_PACKED = false;

layout(constant_id = 22) const uint D_TYPE = 0u;
layout(constant_id = 23) const bool D_M_MAJOR = false;
layout(constant_id = 24) const bool HAS_C = false;
layout(constant_id = 25) const uint C_TYPE = 0u;
layout(constant_id = 26) const bool C_M_MAJOR = false;
layout(constant_id = 27) const uint BIAS = 0u;
layout(constant_id = 28) const uint BIAS_TYPE = 0u;
layout(constant_id = 29) const uint ACTIVATION = 0u;
const uint ACTIVATION_RELU = 1u, ACTIVATION_GELU = 2u, ACTIVATION_SILU = 3u;

// Split-K: each split of K leaves partial sums in the workspace, and gemm/reduce.comp finishes them.
layout(constant_id = 30) const bool SPLIT_K = false;
// A dispatch may cover only some steps of a split, and leave its accumulators in the workspace.
layout(constant_id = 31) const bool RESUMABLE = false;
// How work items map to operands; see gemm/argument_table.glsl.
layout(constant_id = 32) const uint SCHEDULE = 0u;

// For weight groups: the sub-blocks of 32 in a weight group (zero for a whole row), and whether scales and
// zero points are read from arrays of their own, as they are until the weights are packed.
layout(constant_id = 33) const uint WEIGHT_GROUP_SUB_BLOCKS = 0u;
layout(constant_id = 34) const uint WEIGHT_SCALE_TYPE = 0u;
layout(constant_id = 35) const bool HAS_ZERO_POINTS = false;
layout(constant_id = 36) const bool HAS_WEIGHT_GROUP_ARRAYS = false;
// The scales that the epilogue of an int8 GEMM applies.
layout(constant_id = 37) const bool HAS_ROW_SCALES = false;
layout(constant_id = 38) const bool HAS_COLUMN_SCALES = false;
// The order within packed dense fragments; see gemm/layouts/packed_fragments.glsl.
layout(constant_id = 39) const bool LANE_ORDER = true;
layout(constant_id = 40) const bool SWAP_MIDDLE_WORDS = false;
layout(constant_id = 41) const bool UNPACK = false;
// There is a workgroup for every item. Without the loop over items, the compiler does not hoist the
// epilogue's indices out of it, where they would take registers from the loop over k.
layout(constant_id = 42) const bool ONE_ITEM = false;

// The batch and portable levels of determinism cut K into partial sums that each start at zero; see
// host/ops/gemm/order.h. INTERLEAVE partial sums take steps in turn, while chunks are contiguous. With
// HAS_PARTIALS an item computes them one after another; without it, it takes its range of K in one pass.
layout(constant_id = 43) const uint INTERLEAVE = 0u;
layout(constant_id = 44) const uint CHUNK_LENGTH = 0u;
layout(constant_id = 45) const bool HAS_PARTIALS = false;
// The distance along K from one step of a partial sum to its next.
const uint STEP_STRIDE = GREATER(INTERLEAVE, 1u) * TILE_K;
// Results have only one zero and one NaN, as kernels that add in the same order may still differ in those.
layout(constant_id = 46) const bool CANONICAL_RESULTS = false;
// What a portable kernel may use. Where these are false, the runtime drops the capabilities.
layout(constant_id = 47) const bool ROUNDS_TO_NEAREST = true;
layout(constant_id = 48) const bool HAS_DOT_PRODUCT = true;
// Software pipelining: if not zero, the next step is stored to shared memory after this many of the current
// step's fragments along K; see gemm/main_loop.glsl.
layout(constant_id = 49) const uint PIPELINED_AT = 0u;
const bool IS_PIPELINED = PIPELINED_AT != 0u;
// Packed B passes through shared memory.
layout(constant_id = 50) const bool B_COPIED = false;
// The kernel's role in a split-f16 GEMM; see gemm/split_f16.glsl.
layout(constant_id = 51) const uint SPLIT_F16_ROLE = 0u;
layout(constant_id = 52) const bool HAS_SHORT_TABLE = false;
// If not zero, a scheduling barrier follows this many quarters of the MMAs of a step's last fragment along K;
// see gemm/mma/matrix.glsl.
layout(constant_id = 53) const uint SCHEDULING_BARRIER = 0u;
// The rows that share the scales of their weight groups; zero for all. fusion/functions.glsl has the numbers
// between.
layout(constant_id = 62) const uint WEIGHT_GROUP_ROWS = 1u;
// The lanes that hold one row of an A fragment; see formats/dequantize/codebook_tile.glsl.
layout(constant_id = 63) const uint FRAGMENT_ROW_LANES = 1u;
// The K loop does not prefetch, so that loads and multiplications take the same registers in turn.
layout(constant_id = 64) const bool LOADS_IN_STEP = false;
// The device turns a byte of a word into a float in one fast instruction.
layout(constant_id = 65) const bool CONVERTS_BYTES = false;
