#version 460
// A convolution on matrix units, from the operands that pack.comp has left in the workspace. A step is TILE_K
// channels of one tap, so its input is a row of runs for each pixel, wherever that tap falls. Subgroups lie
// in a 2x2 grid.
#extension GL_GOOGLE_include_directive : require
#include "convolution/prelude.glsl"

layout(constant_id = 10) const uint MMA_M = 16u;
layout(constant_id = 11) const uint MMA_N = 16u;
layout(constant_id = 12) const uint MMA_K = 16u;
layout(constant_id = 13) const uint BUFFERS = 1u;  // With two, a step needs one barrier.
#include "gemm/mma/fragments.glsl"

#include "gemm/epilogue/elements.glsl"

const uint GRID = 2u, FRAGMENTS_M = TILE_M / GRID / MMA_M, FRAGMENTS_N = TILE_N / GRID / MMA_N;
// In runs. An odd stride avoids bank conflicts.
const uint STRIDE = RUNS + 1u, BUFFER = (TILE_M + TILE_N) * STRIDE;
// The epilogue takes one row of each subgroup's fragments at a time.
const uint STRIP_ROWS = GRID * MMA_M, STRIP_STRIDE = TILE_N / 4u + 1u;
shared uvec4 memory[GREATER(BUFFERS * BUFFER, STRIP_ROWS* STRIP_STRIDE)];

// Neighbouring invocations load neighbouring rows. With more rows than invocations, each has several.
const uint WEIGHT_LOADS = DIVIDE_UP(TILE_M * RUNS, THREADS), INPUT_LOADS = DIVIDE_UP(TILE_N * RUNS, THREADS);
const uint OWN_PIXELS = DIVIDE_UP(TILE_N, THREADS);
#define ROW_OF(load, rows) (((load)*THREADS + THREAD) % (rows))
#define RUN_OF(load, rows) (((load)*THREADS + THREAD) / (rows) % RUNS)

Tile tile;
Address step_weights, group_input;
uvec3 corners[OWN_PIXELS], tap;
uint pixels[OWN_PIXELS], step_in_tap;
uvec4 fetched_weights[WEIGHT_LOADS], fetched_inputs[INPUT_LOADS];
Accumulator sums[FRAGMENTS_M * FRAGMENTS_N];

void enter_tap() {
  UNROLLED(i, OWN_PIXELS) pixels[i] = pixel_under(corners[i], tap);
  step_in_tap = 0u;
}

void prefetch() {
  UNROLLED(load, WEIGHT_LOADS) {
    uint channel = min(tile.first_channel + ROW_OF(load, TILE_M), args.group_outputs - 1u);
    fetched_weights[load] = Words4(step_weights).at[RUN_OF(load, TILE_M) * args.group_outputs + channel];
  }
  UNROLLED(load, INPUT_LOADS) {
    uint run = step_in_tap * RUNS + RUN_OF(load, TILE_N);
    fetched_inputs[load] = Words4(group_input).at[run * (input_pixels() + 1u) + pixels[load % OWN_PIXELS]];
  }
}

void move_to_next_step() {
  step_weights = advance(step_weights, 16u * RUNS * args.group_outputs);
  if (++step_in_tap == steps_of_a_tap()) {
    tap = next_tap(tap);
    enter_tap();
  }
}

void store_shared(uint start) {
  UNROLLED(load, WEIGHT_LOADS)
    memory[start + ROW_OF(load, TILE_M) * STRIDE + RUN_OF(load, TILE_M)] = fetched_weights[load];
  UNROLLED(load, INPUT_LOADS)
    memory[start + (TILE_M + ROW_OF(load, TILE_N)) * STRIDE + RUN_OF(load, TILE_N)] = fetched_inputs[load];
}

void multiply(uint start) {
  uint first_row = gl_SubgroupID / GRID * (TILE_M / GRID),
       first_column = TILE_M + gl_SubgroupID % GRID * (TILE_N / GRID);
  UNROLLED(k, TILE_K / MMA_K) {
    A_Fragment weights[FRAGMENTS_M];
    UNROLLED(m, FRAGMENTS_M) {
      coopMatLoad(weights[m], memory, start + (first_row + m * MMA_M) * STRIDE + k * MMA_K / 8u, STRIDE,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    UNROLLED(n, FRAGMENTS_N) {
      B_Fragment inputs;
      coopMatLoad(inputs, memory, start + (first_column + n * MMA_N) * STRIDE + k * MMA_K / 8u, STRIDE,
                  gl_CooperativeMatrixLayoutColumnMajor);
      UNROLLED(m, FRAGMENTS_M)
        sums[m * FRAGMENTS_N + n] = coopMatMulAdd(weights[m], inputs, sums[m * FRAGMENTS_N + n]);
    }
  }
}

// Neighbouring invocations store what lies side by side in the output.
void store_strip(uint m) {
  int input_exponent = int(Words(scales_of(tile.batch)).at[0]);
  for (uint index = THREAD; index < STRIP_ROWS * TILE_N / 4u; index += THREADS) {
    uint row = OUTPUT_HAS_CHANNELS_LAST ? index % STRIP_ROWS : index / (TILE_N / 4u);
    uint quad = OUTPUT_HAS_CHANNELS_LAST ? index / STRIP_ROWS : index % (TILE_N / 4u);
    uint channel = tile.first_channel + row / MMA_M * (TILE_M / GRID) + m * MMA_M + row % MMA_M;
    uint pixel = tile.first_pixel + 4u * quad;
    if (channel >= args.group_outputs || pixel >= output_pixels()) continue;
    channel += tile.group * args.group_outputs;
    // In two halves, since the whole may lie beyond f32's range where the result does not.
    int exponent = input_exponent + int(Words(args.scales).at[channel]);
    precise vec4 scaled = uintBitsToFloat(memory[row * STRIP_STRIDE + quad]) * power_of_two(exponent / 2) *
                          power_of_two(exponent - exponent / 2);
    vec4 results = scaled + bias_of(channel);
    uint count = min(output_pixels() - pixel, 4u);
    if (OUTPUT_HAS_CHANNELS_LAST) {
      for (uint i = 0u; i < count; ++i)
        store_elements(output_address(tile.batch, channel, pixel + i), vec4(results[i]), 1u, OUTPUT_TYPE);
    } else {
      store_elements(output_address(tile.batch, channel, pixel), results, count, OUTPUT_TYPE);
    }
  }
}

void process_item(uint item) {
  tile = tile_of(item);
  step_weights = advance(args.weights, tile.group * packed_weight_runs() * args.group_outputs * 16u);
  group_input = advance(args.source, tile.batch * args.groups + tile.group, packed_group_bytes());
  UNROLLED(i, OWN_PIXELS) corners[i] = corner_of(tile.first_pixel + ROW_OF(i, TILE_N));
  tap = uvec3(0u);
  enter_tap();
  UNROLLED(i, FRAGMENTS_M * FRAGMENTS_N) sums[i] = Accumulator(0.0);

  prefetch();
  uint steps = packed_weight_runs() / RUNS;
  [[dont_unroll]] for (uint step = 0u; step < steps; ++step) {
    uint start = step % BUFFERS * BUFFER;
    if (BUFFERS == 1u) barrier();
    store_shared(start);
    // The last step loads itself again, since a load under a branch would be waited for.
    if (step + 1u < steps) move_to_next_step();
    prefetch();
    barrier();
    multiply(start);
  }

  UNROLLED(m, FRAGMENTS_M) {
    barrier();
    UNROLLED(n, FRAGMENTS_N) {
      uint column = gl_SubgroupID % GRID * (TILE_N / GRID) + n * MMA_N;
      coopMatStore(sums[m * FRAGMENTS_N + n], memory,
                   gl_SubgroupID / GRID * MMA_M * STRIP_STRIDE + column / 4u, STRIP_STRIDE,
                   gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    store_strip(m);
  }
}
