// Specialization constants, numbered as Constant in host/ops/gemm/shader_interface.h.
// Kernels compute D[m, n] = sum over k of A[m, k] * B[n, k], so both operands have rows and a depth.

// A workgroup's tile, and the depth of one step of its loop.
layout(constant_id = 1) const uint TILE_M = 64u;
layout(constant_id = 2) const uint TILE_N = 64u;
layout(constant_id = 3) const uint TILE_K = 16u;
// The workers along each axis of the tile (subgroups in the matrix kernel, invocations elsewhere),
// and the units that each one takes. A unit is the block that one multiplication handles.
layout(constant_id = 4) const uint WORKERS_M = 1u;
layout(constant_id = 5) const uint WORKERS_N = 1u;
layout(constant_id = 6) const uint WORKERS_K = 1u;
layout(constant_id = 7) const uint REPEAT_M = 1u;
layout(constant_id = 8) const uint REPEAT_N = 1u;
layout(constant_id = 9) const uint REPEAT_K = 1u;
layout(constant_id = 10) const uint UNIT_M = 16u;
layout(constant_id = 11) const uint UNIT_N = 16u;
layout(constant_id = 12) const uint UNIT_K = 16u;
layout(constant_id = 13) const uint LANES = 32u;
// Copies of a step in shared memory; and the units of depth by which packed operands are read ahead.
layout(constant_id = 14) const uint BUFFERS = 1u;
// Units of one subgroup that pass through shared memory together on their way out.
layout(constant_id = 15) const uint DRAIN_UNITS = 1u;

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

// Sums go to the workspace, one set for each part of k, and the reduce kernel finishes them.
layout(constant_id = 30) const bool SPLIT = false;
// A dispatch may cover only some steps of a part, and leave its accumulators in the workspace.
layout(constant_id = 31) const bool RESUMABLE = false;
// How items map to operands; see table.glsl.
layout(constant_id = 32) const uint SCHEDULE = 0u;

// Group-wise weights: the slices of 32 in a group (zero for a whole row), and whether their scales and
// zero points are read from arrays of their own, as they are until they are packed.
layout(constant_id = 33) const uint GROUP_SLICES = 0u;
layout(constant_id = 34) const uint GROUP_SCALE_TYPE = 0u;
layout(constant_id = 35) const bool GROUP_HAS_ZEROS = false;
layout(constant_id = 36) const bool HAS_GROUP_ARRAYS = false;
// An int8 product's.
layout(constant_id = 37) const bool HAS_ROW_SCALES = false;
layout(constant_id = 38) const bool HAS_COLUMN_SCALES = false;
// Of packed dense fragments; see gemm/load/packed_order.glsl.
layout(constant_id = 39) const bool LANE_ORDER = true;
layout(constant_id = 40) const bool SWAP_MIDDLE_WORDS = false;
layout(constant_id = 41) const bool UNPACK = false;
// There is a workgroup for every item. Without the loop over items, the compiler does not hoist the
// epilogue's indices out of it, where they would take registers from the loop over k.
layout(constant_id = 42) const bool ONE_ITEM = false;

// A chain is a part of k whose sum starts at zero; host/ops/gemm/order.h says why k is cut so. Strands take
// steps in turn, and chunks are contiguous. Without HAS_CHAINS, an item takes its part of k in one go.
layout(constant_id = 43) const uint STRANDS = 0u;
layout(constant_id = 44) const uint CHUNK_LENGTH = 0u;
layout(constant_id = 45) const bool HAS_CHAINS = false;
// From one step of a chain to the next.
const uint STEP_STRIDE = GREATER(STRANDS, 1u) * TILE_K;
// Results have one zero and one NaN, as kernels that add in one order may still differ in those.
layout(constant_id = 46) const bool SETTLES_RESULTS = false;
// What a portable kernel may use. Where these are false, the runtime drops the capabilities.
layout(constant_id = 47) const bool ROUNDS_TO_NEAREST = true;
layout(constant_id = 48) const bool HAS_DOT_PRODUCT = true;
// If not zero, the next step is published after so many units of this one's depth; see product_main.glsl.
layout(constant_id = 49) const uint OVERLAP_UNITS = 0u;
const bool OVERLAPS = OVERLAP_UNITS != 0u;
// Packed B passes through shared memory.
layout(constant_id = 50) const bool B_COPIED = false;
// The kernel's part in a product of f32 inputs as pairs of f16; see pairs.glsl.
layout(constant_id = 51) const uint PAIRS_ROLE = 0u;
layout(constant_id = 52) const bool HAS_SHORT_TABLE = false;
// If not zero, a step has a fence after so many quarters of its last unit; see matrix_step.glsl.
layout(constant_id = 53) const uint FENCE_QUARTERS = 0u;
