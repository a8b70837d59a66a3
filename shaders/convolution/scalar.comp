#version 460
// A convolution in plain arithmetic, straight from the operands. An invocation computes all the tile's
// channels for a few pixels, whose inputs it gathers by itself. The weights pass through shared memory. Along
// k, the channels of one tap come before those of the next.
#extension GL_GOOGLE_include_directive : require
#include "convolution/prelude.glsl"

#include "gemm/epilogue/elements.glsl"

// TILE_K channels are loaded at once. Each tap's are padded with zeros to a multiple of that.
const uint PIXELS = 4u, STEP = 128u, QUADS = DIVIDE_UP(TILE_M, 4u);
shared vec4 staged_weights[STEP * QUADS];

Address group_input;
uvec3 corners[PIXELS], tap;
uvec4 offsets;
bvec4 is_inside;
uint channel;
vec4 fetched[TILE_K];

void enter_tap() {
  UNROLLED(i, PIXELS) {
    uint pixel = pixel_under(corners[i], tap);
    is_inside[i] = pixel != input_pixels();
    offsets[i] = is_inside[i] ? input_index(0u, pixel) * TYPE_BYTES(INPUT_TYPE) : 0u;
  }
  channel = 0u;
}

uint padded_channels() { return DIVIDE_UP(args.group_inputs, TILE_K) * TILE_K; }

// Starts the loads of the next channels. Those past the last tap are never used.
void prefetch() {
  if (channel >= args.group_inputs) {
    tap = next_tap(tap);
    enter_tap();
  }
  UNROLLED(k, TILE_K) {
    Address plane = advance(
        group_input, input_index(min(channel + k, args.group_inputs - 1u), 0u) * TYPE_BYTES(INPUT_TYPE));
    UNROLLED(i, PIXELS) fetched[k][i] = load_element(advance(plane, offsets[i]), INPUT_TYPE);
  }
  channel += TILE_K;
}

void stage_weights(Tile tile, uint first_k, uint taps) {
  for (uint place = THREAD; place < min(STEP, taps * padded_channels() - first_k); place += THREADS) {
    uint k = first_k + place, input_channel = take(k, padded_channels());
    UNROLLED(m, TILE_M) {
      uint row = tile.group * args.group_outputs + min(tile.first_channel + m, args.group_outputs - 1u);
      uint index = (row * args.group_inputs + min(input_channel, args.group_inputs - 1u)) * taps + k;
      float weight = load_element(advance(args.weights, index * TYPE_BYTES(WEIGHT_TYPE)), WEIGHT_TYPE);
      staged_weights[place * QUADS + m / 4u][m % 4u] = input_channel < args.group_inputs ? weight : 0.0;
    }
  }
}

void process_item(uint item) {
  Tile tile = tile_of(item);
  group_input =
      advance(input_of(tile.batch), input_index(tile.group * args.group_inputs, 0u) * TYPE_BYTES(INPUT_TYPE));
  UNROLLED(i, PIXELS) corners[i] = corner_of(tile.first_pixel + i * THREADS + THREAD);
  tap = uvec3(0u);
  enter_tap();

  prefetch();
  vec4 sums[TILE_M];
  UNROLLED(m, TILE_M) sums[m] = vec4(0.0);
  uint taps = volume(WINDOW), depth = taps * padded_channels();
  for (uint first_k = 0u; first_k < depth; first_k += STEP) {
    barrier();
    stage_weights(tile, first_k, taps);
    barrier();
    [[dont_unroll]] for (uint place = 0u; place < min(STEP, depth - first_k); place += TILE_K) {
      vec4 x[TILE_K];
      UNROLLED(k, TILE_K)
        x[k] = channel - TILE_K + k < args.group_inputs ? mix(vec4(0.0), fetched[k], is_inside) : vec4(0.0);
      prefetch();
      UNROLLED(k, TILE_K) {
        UNROLLED(m, TILE_M)
          sums[m] = fma(x[k], vec4(staged_weights[(place + k) * QUADS + m / 4u][m % 4u]), sums[m]);
      }
    }
  }

  UNROLLED(m, TILE_M) {
    if (tile.first_channel + m >= args.group_outputs) continue;
    uint own_channel = tile.group * args.group_outputs + tile.first_channel + m;
    vec4 results = sums[m] + bias_of(own_channel);
    UNROLLED(i, PIXELS) {
      uint pixel = tile.first_pixel + i * THREADS + THREAD;
      if (pixel >= output_pixels()) continue;
      Address address = output_address(tile.batch, own_channel, pixel);
      if (OUTPUT_TYPE == TYPE_F32) {
        Values(address).at[0] = results[i];
      } else {
        store_half_word(address, narrow_bits(results[i], OUTPUT_TYPE));
      }
    }
  }
}
