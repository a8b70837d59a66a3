// What the recurrences share. An item is some rows of a state that all take the same keys. It keeps them in
// registers through all the tokens, whose inputs pass through shared memory a chunk at a time.
#include "activations.glsl"

const uint ROWS = THREADS / PARTS, OWN = DIVIDE_UP(QUADS, PARTS), PADDED = OWN * PARTS;
#define PART (THREAD % PARTS)
#define ROW (THREAD / PARTS)
#define TOKENS (tokens_and_sharers & 0xffffu)
#define HEADS (heads_and_key_heads & 0xffffu)
#define KEY_HEADS (heads_and_key_heads >> 16)
#define HEAD_ROWS (rows_and_states & 0xffffu)

// The vectors of a token. Those from GATES on are contiguous.
const uint QUERIES = 0u, KEYS = 1u, GATES = 2u, FIRST_EXTRA = 3u, SECOND_EXTRA = 4u;
const uint VECTORS = KIND == RWKV7 ? 5u : KIND == MAMBA ? 2u : DECAYS_BY_COLUMN != 0u ? 3u : 2u;
const uint VECTOR_LOADS = DIVIDE_UP(CHUNK * PADDED, THREADS), ROW_LOADS = DIVIDE_UP(CHUNK * ROWS, THREADS);

// An odd stride avoids bank conflicts between tokens.
const uint STRIDE = PADDED | 1u;
shared vec4 staged[VECTORS * CHUNK * STRIDE];
#define STAGED(vector, token, quad) staged[((vector)*CHUNK + (token)) * STRIDE + (quad)]
// For each token and row: the value, the decay where that is a number, and beta or dt.
shared vec4 row_inputs[CHUNK * ROWS];
shared float outputs[CHUNK * THREADS];

uint sequence, group, first_row, end_row, own_tokens;
vec4 state[OWN], fetched_vectors[VECTORS * VECTOR_LOADS];
vec3 fetched_rows[ROW_LOADS];

vec4 quad_at(Address row, uint quad) { return uintBitsToFloat(Words4(row).at[quad]); }

// Rows past the last are computed as the last, and are not stored.
uint state_row(uint row) { return min(first_row + row, end_row - 1u); }
uint head_of(uint row) { return KIND == MAMBA ? row / HEAD_ROWS : group; }

void locate_item(uint item) {
  uint groups = KIND == MAMBA ? KEY_HEADS : HEADS, group_rows = HEADS / groups * HEAD_ROWS;
  uvec3 at = row_coordinates(item, DIVIDE_UP(group_rows, ROWS), groups);
  group = at.y;
  sequence = at.z;
  first_row = group * group_rows + at.x * ROWS;
  end_row = (group + 1u) * group_rows;
  own_tokens = IS_REPLAY != 0u ? uint(clamp(int(Words(target).at[sequence]), 0, int(TOKENS))) : TOKENS;
}

// ggml keeps the states of GLA and RWKV6 transposed.
const bool IS_TRANSPOSED = KIND == GLA ? true : KIND == RWKV6;

Address state_address(Address all, uint index) {
  uint row = state_row(ROW), start = row * 4u * QUADS;
  if (IS_TRANSPOSED) start = group * HEAD_ROWS * 4u * QUADS + (row - group * HEAD_ROWS);
  return advance(advance(all, index, HEADS * HEAD_ROWS * 16u * QUADS), 4u * start);
}

// An id out of range gives zeros, as it does in GET_ROWS.
void load_state() {
  uint index = HAS_IDS != 0u ? Words(second_extra).at[sequence] : sequence;
  bool exists = HAS_IDS == 0u || index < rows_and_states >> 16;
  Address row = state_address(states, exists ? index : 0u);
  UNROLLED(own, OWN) {
    uint quad = min(PART + own * PARTS, QUADS - 1u);
    if (IS_TRANSPOSED) {
      UNROLLED(i, 4u) state[own][i] = load_float(row, (4u * quad + i) * HEAD_ROWS);
    } else {
      state[own] = quad_at(row, quad);
    }
    if (!exists || PART + own * PARTS >= QUADS) state[own] = vec4(0.0);
  }
}

void store_state() {
  Address row = state_address(next_states, sequence);
  UNROLLED(own, OWN) {
    uint quad = PART + own * PARTS;
    if (quad >= QUADS || first_row + ROW >= end_row) continue;
    if (IS_TRANSPOSED) {
      UNROLLED(i, 4u) store_float(row, (4u * quad + i) * HEAD_ROWS, state[own][i]);
    } else {
      Words4(row).at[quad] = floatBitsToUint(state[own]);
    }
  }
}

uint gate_index(uint token, uint head) { return (sequence * all_tokens + token) * HEADS + head; }

// Starts the loads of a chunk, which stage() waits for.
void fetch(uint first_token) {
  uint start =
      sequence / (tokens_and_sharers >> 16) * sequence_stride + wrapped(group, KEY_HEADS) * head_stride;
  UNROLLED(load, VECTOR_LOADS) {
    uint index = load * THREADS + THREAD;
    uint token = min(first_token + index / PADDED, TOKENS - 1u), quad = min(index % PADDED, QUADS - 1u);
    UNROLLED(vector, VECTORS) {
      Address array = vector == QUERIES       ? queries
                      : vector == KEYS        ? keys
                      : vector == GATES       ? gates
                      : vector == FIRST_EXTRA ? first_extra
                                              : second_extra;
      uint offset = vector < GATES ? start + token * token_stride : gate_index(token, group) * 16u * QUADS;
      fetched_vectors[load * VECTORS + vector] = quad_at(advance(array, offset), quad);
    }
  }
  UNROLLED(load, ROW_LOADS) {
    uint index = load * THREADS + THREAD;
    uint token = min(first_token + index / ROWS, TOKENS - 1u), row = state_row(index % ROWS),
         head = head_of(row);
    vec3 fetched =
        vec3(load_float(row_address(values, uvec3(head, token, sequence)), row - head * HEAD_ROWS), 0.0, 0.0);
    if (VECTORS == 2u) fetched.y = load_float(gates, gate_index(token, head));
    if (KIND == DELTA) fetched.z = load_float(first_extra, gate_index(token, head));
    if (KIND == MAMBA) {
      if (DECAYS_BY_COLUMN == 0u) fetched.z = load_float(first_extra, head);
    }
    fetched_rows[load] = fetched;
  }
}

// Tokens past the last get inputs that leave the state as it is.
void stage(uint first_token) {
  UNROLLED(load, VECTOR_LOADS) {
    uint index = load * THREADS + THREAD, token = index / PADDED, quad = index % PADDED;
    bool is_real = first_token + token < own_tokens && quad < QUADS;
    UNROLLED(vector, VECTORS) {
      vec4 x = fetched_vectors[load * VECTORS + vector];
      if (KIND == DELTA && vector == GATES) x = exp(x);
      if (token < CHUNK) STAGED(vector, token, quad) = is_real ? x : vec4(vector == GATES ? 1.0 : 0.0);
    }
  }
  UNROLLED(load, ROW_LOADS) {
    uint index = load * THREADS + THREAD;
    vec3 x = fetched_rows[load];
    if (KIND == MAMBA) {
      float dt = softplus(vec4(x.y)).x;
      x = vec3(x.x * dt, x.z * dt, dt);
    }
    if (first_token + index / ROWS >= own_tokens) x = vec3(0.0);
    if (index < CHUNK * ROWS) row_inputs[index] = vec4(x.x, exp(x.y), x.z, 0.0);
  }
}

float total_of(vec4 x) { return (x.x + x.y) + (x.z + x.w); }

void store_output(uint token, uint row, float x) {
  if (IS_REPLAY != 0u || token >= TOKENS || first_row + row >= end_row) return;
  store_float(advance(target, sequence * all_tokens + token, 4u * HEADS * HEAD_ROWS), first_row + row,
              x * uintBitsToFloat(SCALE));
}

// Takes a staged chunk. The whole workgroup calls it.
void advance_state(uint first_token);

void main() {
  FOR_EACH_ITEM(item) {
    locate_item(item);
    fetch(0u);
    load_state();
    [[dont_unroll]] for (uint first_token = 0u; first_token < TOKENS; first_token += CHUNK) {
      stage(first_token);
      fetch(first_token + CHUNK);
      barrier();
      advance_state(first_token);
      barrier();
    }
    store_state();
  }
  leave_mark(work.marks);
}
