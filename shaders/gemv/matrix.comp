#version 460
// The `gemv_matrix` family: prepacked weights times a few tokens on matrix units, in one dispatch. Subgroups
// take the steps of K in turn, and meet only to add up their sums. In a step, a subgroup keeps the
// activations in registers while the tile's panels of rows stream past them, each prefetched during the one
// before.
//
// The matrix units multiply the weights' integer values, which f16 holds exactly, and each group's scale is
// applied to its sum in f32. A tile has fewer tokens than a fragment has columns, so each token gets SPREAD
// columns, and each of those takes another group. One accumulator then holds SPREAD groups, which make a
// round.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_shuffle : require
#define KEEPS_SUBNORMALS
#include "common/prelude.glsl"

#include "gemm/mma/fragments.glsl"
#include "fusion/functions.glsl"
#include "gemv/arguments.glsl"
#ifdef FORMAT
#include "formats/dequantize/format.glsl"
#else
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false, HAS_WIDE_SCALES = false;
#endif
#include "gemv/activations.glsl"

const uint STEP_K = FRAGMENTS_K * MMA_K, SPREAD = GREATER(MMA_N / TILE_N, 1u);
const uint STEP_GROUPS = GREATER(STEP_K / SCALE_LENGTH, 1u), ROUNDS = GREATER(STEP_GROUPS / SPREAD, 1u);
const uint GROUP_FRAGMENTS = GREATER(SCALE_LENGTH / MMA_K, 1u);

// A lane scales the sums of some consecutive groups of one row.
const uint ROW_LANES = GREATER(LANES / MMA_M, 1u), OWN_GROUPS = GREATER(STEP_GROUPS / ROW_LANES, 1u);
#define LANE gl_SubgroupInvocationID
#define OWN_ROW (LANE % MMA_M)
#define OWN_PART (LANE / MMA_M)

// Through its scratch a subgroup turns activations into fragments, as [column][round][k], and gives the
// groups' sums known places, as [row][round][column]. The odd strides avoid bank conflicts.
const uint COLUMN_OCTETS = ROUNDS * SCALE_LENGTH / 8u | 1u, ROW_QUADS = ROUNDS * MMA_N / 4u | 1u;
const uint SCRATCH_SIZE = GREATER(MMA_N * COLUMN_OCTETS, MMA_M* ROW_QUADS);
shared uvec4 scratch[GRID_K * SCRATCH_SIZE];
#define SCRATCH (gl_SubgroupID * SCRATCH_SIZE)

// A subgroup's totals are [token][row], and then the squares of each token.
const uint SUBGROUP_TOTALS = TILE_N * (TILE_M + 1u);
shared float totals[GRID_K * SUBGROUP_TOTALS];
#define TOTALS (gl_SubgroupID * SUBGROUP_TOTALS)

// It also keeps NVIDIA's compiler from moving a load past it.
void sync_lanes() {
  if (LANES_IN_LOCKSTEP) {
    subgroupMemoryBarrierShared();
  } else {
    subgroupBarrier();
  }
}

// Reductions are made of shuffles. In some kernels NVIDIA's driver 580 gets subgroupMax wrong, where it
// cannot tell that all lanes are active.
#define OVER_LANES(value, combine) \
  UNROLLED(level, 7u)              \
    if (1u << level < LANES) value = combine(value, subgroupShuffleXor(value, 1u << level))

float plus(float x, float y) { return x + y; }

// One step of one subgroup. An idle one is past the end, or its expert does not exist. It is prefetched all
// the same, from one place for all lanes, because NVIDIA's compiler waits for a load where two paths meet.
struct Step {
  uint slot, expert, first_k;
  bool is_idle;
};

// Panels past the last are read as the last.
Address panel_address(uint panel, uint expert, uint stride) {
  bool is_up = HAS_TWO_SIDES && panel >= SIDE_FRAGMENTS;
  uint number =
      min(tile.first_row / MMA_M + (is_up ? panel - SIDE_FRAGMENTS : panel), (tile.rows - 1u) / MMA_M);
  return advance(is_up ? matrix_address(1u, 0u, expert) : matrix_address(0u, 0u, expert), number, stride);
}

void store_round(Accumulator sums, uint round) {
  coopMatStore(sums, scratch, SCRATCH + round * MMA_N / 4u, ROW_QUADS, gl_CooperativeMatrixLayoutRowMajor);
}

// Of this lane's row, and of its group number `i`.
float own_sum(uint token, uint i) {
  uint first_group = OWN_PART * OWN_GROUPS, row = SCRATCH + OWN_ROW * ROW_QUADS;
  uint first = first_group / SPREAD * MMA_N + first_group % SPREAD,
       later = i / SPREAD * MMA_N + token * SPREAD + i % SPREAD;
  if (OWN_GROUPS % 4u == 0u) return uintBitsToFloat(scratch[row + first / 4u + later / 4u][later % 4u]);
  return uintBitsToFloat(scratch[row + (first + later) / 4u][(first + later) % 4u]);
}

#ifdef FORMAT
#include "gemv/quantized_panels.glsl"
#else
#include "gemv/dense_panels.glsl"
#endif
#include "gemv/token_fragments.glsl"

void multiply_panel(uint panel, Step step) {
  UNROLLED(round, ROUNDS) {
    Accumulator sums = Accumulator(0.0);
    UNROLLED(i, SPREAD * GROUP_FRAGMENTS) {
      uint k_index = round * SPREAD * GROUP_FRAGMENTS + i;
      sums = coopMatMulAdd(weight_fragment(k_index), token_fragments[k_index], sums);
    }
    store_round(sums, round);
  }
  vec2 scales[OWN_GROUPS];
  UNROLLED(i, OWN_GROUPS) scales[i] = own_scale(step, i);
  sync_lanes();
  UNROLLED(token, TILE_N) {
    float total = 0.0;
    UNROLLED(i, OWN_GROUPS)
      total =
          add_group(total, own_sum(token, i), token_sums[token * OWN_GROUPS + i], scales[i], inverses[token]);
#ifdef F16_FACTOR
    precise float unscaled = DEFERS_FACTOR ? total * in_f16_units(F16_FACTOR) : total;
    total = unscaled;
#endif
    total = restored(total, inverses[token]);
    UNROLLED(level, 3u) {
      if (MMA_M << level < LANES) total += subgroupShuffleXor(total, MMA_M << level);
    }
    if (OWN_PART == 0u) totals[TOTALS + token * TILE_M + panel * MMA_M + OWN_ROW] += total;
  }
}

uint row_steps() { return DIVIDE_UP(ARGUMENT(K), STEP_K); }
uint step_count() { return MIXES_EXPERTS ? row_steps() * ARGUMENT(N) : row_steps(); }

Step locate_step(uint index, uint tile_expert) {
  Step step = Step(tile.slot, tile_expert, 0u, index >= step_count());
  index = min(index, step_count() - 1u);
  if (MIXES_EXPERTS) {
    step.slot = index / row_steps();
    index -= step.slot * row_steps();
    step.expert = expert_of(step.slot);
  }
  step.first_k = index * STEP_K;
  step.is_idle = step.is_idle || !exists(step.expert);
  if (!exists(step.expert)) step.expert = 0u;
  return step;
}

void accumulate() {
  uint expert = MIXES_EXPERTS ? 0u : expert_of(tile.slot);
  // The first weights are on their way before anything else is done.
  Step step = locate_step(gl_SubgroupID, expert);
  prefetch_panel(0u, step, 0u);
  if (PREFETCHES_TOKENS) prefetch_tokens(step);
#ifdef FORMAT
  prepare_code_tiles();
#endif
  UNROLLED(i, DIVIDE_UP(TILE_N * TILE_M, LANES))
    totals[TOTALS + min(i * LANES + LANE, TILE_N * TILE_M)] = 0.0;
  begin_tokens();
  [[dont_unroll]] for (uint index = gl_SubgroupID; index < step_count(); index += GRID_K) {
    Step next = locate_step(index + GRID_K, expert);
    load_token_fragments(step);
    if (PREFETCHES_TOKENS) prefetch_tokens(next);
    [[dont_unroll]] for (uint panel = 0u; panel < FRAGMENTS_M; ++panel) {
      bool is_last = panel + 1u == FRAGMENTS_M;
      uint zero = take_panel(panel, step);
      prefetch_panel(is_last ? 0u : panel + 1u, is_last ? next : step, zero);
      sync_lanes();
      if (!IS_ROUTED || !step.is_idle) multiply_panel(panel, step);
    }
    step = next;
  }
  sync_lanes();
  if (NORM == 0u) return;
  UNROLLED(token, TILE_N) {
    OVER_LANES(squares[token], plus);
    totals[TOTALS + TILE_N * TILE_M + token] = squares[token];
  }
}

float total_over_subgroups(uint first) {
  float total = 0.0;
  UNROLLED(subgroup, GRID_K) total += totals[subgroup * SUBGROUP_TOTALS + first];
  return total;
}

float sum_of(uint row, uint column) { return total_over_subgroups(column * TILE_M + row); }
float squares_of(uint column) { return total_over_subgroups(TILE_N * TILE_M + column); }

#include "gemv/main_loop.glsl"
