// Loads the operands of the `vector` family when A is quantized. Each invocation prefetches one sub-block of
// each of its rows, a step ahead. Sub-blocks are so long that neighbours would each read another cache line
// of B, so B passes through shared memory.
const uint A_SUB_BLOCKS = FRAGMENTS_M;

uvec2 A_sub_block_place(uint i) { return uvec2(A_grid_index() * FRAGMENTS_M + i, grid_k()); }

#include "gemm/load/weight_reader.glsl"

SubBlock A_current[A_SUB_BLOCKS];

vec4 A_quad(uint stage, uint row, uint quad) { return dequantize_quad(A_current[row], quad); }

const uint B_RUN_LENGTH = B_K_MAJOR ? 4u : TILE_N;
#define SIDE(name) B_##name
#include "gemm/load/workgroup_reader.glsl"
#undef SIDE

// The spare word puts neighbouring sub-blocks in different banks.
const uint SUB_BLOCK_STRIDE = SUB_BLOCK_LENGTH / 4u + 1u;
shared vec4 B_tile[STAGES * TILE_N * GRID_K * SUB_BLOCK_STRIDE];

uint B_index(uint stage, uint column, uint sub_block, uint quad) {
  return ((stage * TILE_N + column) * GRID_K + sub_block) * SUB_BLOCK_STRIDE + quad;
}

vec4 B_quad(uint stage, uint column, uint quad) { return B_tile[B_index(stage, column, grid_k(), quad)]; }

const bool USES_SHARED = true;

void store_shared(uint stage) {
  UNROLLED(i, A_SUB_BLOCKS) A_current[i] = A_sub_blocks[i];
  UNROLLED(i, B_RUNS) {
    if (!B_owns_run(i)) continue;
    uvec2 place = B_place(i);
    if (B_K_MAJOR) {
      vec4 values;
      UNROLLED(e, 4u) values[e] = run_element(B_runs[i], e, B_TYPE);
      B_tile[B_index(stage, place.x, place.y / 8u, place.y % 8u)] = values;
    } else {
      UNROLLED(column, TILE_N) {
        B_tile[B_index(stage, column, place.x / SUB_BLOCK_LENGTH, place.x / 4u % 8u)][place.x % 4u] =
            run_element(B_runs[i], column, B_TYPE);
      }
    }
  }
}
