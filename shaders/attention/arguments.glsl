// The constants and push constants of attention's main kernels and of classify.comp, as in
// host/ops/attention/shader_interface.h.
//
// A row is one query of one head. A tile is ROWS rows that read the same key head, so grouped heads read
// their keys and values once. A step is STEP keys, a chunk is a run of steps, and an item is a tile against a
// chunk. A dispatch sees only its round: the queries, keys and batches that share the workspace at one time.
#include "common/language.glsl"
#include "common/types.glsl"

#ifdef PORTABLE
layout(constant_id = 49) const bool ROUNDS_TO_NEAREST = true;
#include "pinned/arithmetic.glsl"
#include "pinned/conversions.glsl"
#else
#include "common/conversions.glsl"
#endif

layout(constant_id = 1) const uint KEY_DIM = 64u;
layout(constant_id = 2) const uint VALUE_DIM = 64u;
layout(constant_id = 3) const uint QUERY_TYPE = 0u;
layout(constant_id = 4) const uint KEY_TYPE = 1u;
layout(constant_id = 5) const uint VALUE_TYPE = 1u;
layout(constant_id = 6) const uint MASK_TYPE = 1u;
layout(constant_id = 7) const uint ROWS = 16u;
layout(constant_id = 8) const uint STEP = 32u;
// There is a workgroup for every item, so the compiler has no loop to hoist indices out of.
layout(constant_id = 9) const bool ONE_ITEM = false;
// The bits of two floats; zero for none.
layout(constant_id = 10) const uint SOFT_CAP = 0u;
layout(constant_id = 11) const uint MAX_BIAS = 0u;
// A query sees the keys from this many before its position to this many after it.
layout(constant_id = 12) const uint REACH_BEFORE = 0u;
layout(constant_id = 13) const uint REACH_AFTER = 0u;
const uint UNLIMITED_REACH = 1u << 30;
// The mask's plane is batch * MASK_BATCH_PLANES + head % MASK_HEADS.
layout(constant_id = 14) const uint MASK_HEADS = 1u;
layout(constant_id = 15) const uint MASK_BATCH_PLANES = 1u;
// An item's slot in the workspace starts with its classes of steps. Its partial result starts here.
layout(constant_id = 16) const uint PARTIAL_OFFSET = 256u;
layout(constant_id = 17) const uint STATE_BYTES = 16u;

// The push constants have no room for what is nearly always the same: the bytes from one element of a row to
// the next, and the high words of the other strides.
#define STRIDE_CONSTANTS(tensor, id)                                  \
  layout(constant_id = id) const uint tensor##_ELEMENT_LOW = 0u;      \
  layout(constant_id = id + 1) const uint tensor##_ELEMENT_HIGH = 0u; \
  layout(constant_id = id + 2) const uint tensor##_ROW_HIGH = 0u;     \
  layout(constant_id = id + 3) const uint tensor##_HEAD_HIGH = 0u;    \
  layout(constant_id = id + 4) const uint tensor##_BATCH_HIGH = 0u;
STRIDE_CONSTANTS(QUERY, 18)
STRIDE_CONSTANTS(KEY, 23)
STRIDE_CONSTANTS(VALUE, 28)
STRIDE_CONSTANTS(MASK, 33)
#define IS_CONTIGUOUS(tensor) \
  (tensor##_ELEMENT_HIGH == 0u ? tensor##_ELEMENT_LOW == TYPE_BYTES(tensor##_TYPE) : false)
#define ELEMENT_STRIDE(tensor) uvec2(tensor##_ELEMENT_LOW, tensor##_ELEMENT_HIGH)

struct Strides {
  uint row, head, batch;
};

layout(push_constant) uniform Arguments {
  Address marks;
  Address slots;  // The states of stopped items lie below it.
  Address queries, keys, values;
  Address mask;    // Zero if there is none.
  Address result;  // Dense f32. Zero if the items leave partial results.
  Strides query_strides, key_strides, value_strides;
  uint mask_row_stride, mask_plane_stride;
  uint items;                // The first and the end, in 16 bits each.
  uint queries_and_chunks;   // Likewise.
  uint key_heads_and_group;  // Likewise. A group is the heads of one key head.
  uint steps;                // A chunk's, and the first and end to run, in 10 bits each; then two flags.
  uint key_count;
  int first_position;  // Of the first query, counted from the first key.
#ifdef CLASSIFIES
  uint slot_bytes;
#else
  float scale;  // Times log2(e), or over the soft cap if there is one. In fixed point, as given.
#endif
}
args;

uint first_item() { return args.items & 0xffffu; }
uint end_item() { return args.items >> 16; }
uint query_count() { return args.queries_and_chunks & 0xffffu; }
uint chunk_count() { return args.queries_and_chunks >> 16; }
uint key_heads() { return args.key_heads_and_group & 0xffffu; }
uint group_heads() { return args.key_heads_and_group >> 16; }
uint chunk_steps() { return args.steps & 0x3ffu; }
uint first_step() { return (args.steps >> 10) & 0x3ffu; }
uint end_step() { return (args.steps >> 20) & 0x3ffu; }
bool is_classified() { return ((args.steps >> 30) & 1u) != 0u; }
bool has_mask() { return args.mask != uvec2(0u); }
bool writes_result() { return args.result != uvec2(0u); }
