// The vector kernel's operands when A is quantized. Each invocation reads one slice of each of its rows, a
// step ahead. Slices are so deep that neighbours would each read another cache line of B, so B passes through
// shared memory.
const uint A_SLICES = REPEAT_M;

uvec2 A_slice_place(uint i) { return uvec2(A_worker() * REPEAT_M + i, worker_k()); }

#include "gemm/load/block_reader.glsl"

Slice A_current[A_SLICES];

vec4 A_quad(uint copy, uint row, uint quad) { return slice_weights(A_current[row], quad); }

const uint B_RUN_LENGTH = B_K_MAJOR ? 4u : TILE_N;
#define SIDE(name) B_##name
#include "gemm/load/shared_reader.glsl"
#undef SIDE

// The spare word puts neighbouring slices in different banks.
const uint SLICE_PITCH = SLICE_LENGTH / 4u + 1u;
shared vec4 B_tile[BUFFERS * TILE_N * WORKERS_K * SLICE_PITCH];

uint B_index(uint copy, uint column, uint slice, uint quad) {
  return ((copy * TILE_N + column) * WORKERS_K + slice) * SLICE_PITCH + quad;
}

vec4 B_quad(uint copy, uint column, uint quad) { return B_tile[B_index(copy, column, worker_k(), quad)]; }

const bool USES_SHARED = true;

void publish(uint copy) {
  UNROLLED(i, A_SLICES) A_current[i] = A_slices[i];
  UNROLLED(i, B_RUNS) {
    if (!B_owns_run(i)) continue;
    uvec2 place = B_place(i);
    if (B_K_MAJOR) {
      vec4 values;
      UNROLLED(e, 4u) values[e] = run_element(B_runs[i], e, B_TYPE);
      B_tile[B_index(copy, place.x, place.y / 8u, place.y % 8u)] = values;
    } else {
      UNROLLED(column, TILE_N) {
        B_tile[B_index(copy, column, place.x / SLICE_LENGTH, place.x / 4u % 8u)][place.x % 4u] =
            run_element(B_runs[i], column, B_TYPE);
      }
    }
  }
}
