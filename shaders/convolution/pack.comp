#version 460
// The passes that copy a convolution's operands to the workspace in f16; see prelude.glsl. Unless they are
// f16 already, each batch of the input and each output channel's weights are scaled by a power of two, which
// takes their largest finite magnitude to f16's last binade but one.
#extension GL_GOOGLE_include_directive : require
#include "convolution/prelude.glsl"

#include "gemm/epilogue/elements.glsl"

layout(constant_id = 13) const uint STAGE = 0u;
const uint MEASURE_INPUT = 0u, PACK_INPUT = 1u, PACK_WEIGHTS = 2u;
const uint IN_FLIGHT = 16u;

shared uint shared_amax;

uint largest_in_workgroup(uint own) {
  if (THREAD == 0u) shared_amax = 0u;
  barrier();
  atomicMax(shared_amax, own);
  barrier();
  return shared_amax;
}

float element(Address array, uint index, uint type) {
  return load_element(advance(array, index * TYPE_BYTES(type)), type);
}

// As bits. Infinity and NaN pass through f16 at any scale, so they do not count.
uint amax_of(Address array, uint first, uint end, uint type) {
  uint amax = 0u;
  for (uint start = first + THREAD; start < end; start += IN_FLIGHT * THREADS) {
    UNROLLED(i, IN_FLIGHT) {
      uint bits = floatBitsToUint(element(array, min(start + i * THREADS, end - 1u), type)) & 0x7fffffffu;
      amax = max(amax, bits < 0x7f800000u ? bits : 0u);
    }
  }
  return largest_in_workgroup(amax);
}

// What the packed values are to be multiplied by, as a power of two.
int exponent_for(uint amax) { return max(int(amax >> 23) - 127 - 14, -126); }

// Loads have no conditions, since one under a branch would be waited for before the next began.
struct Run {
  float channels[8];
};

Run load_run(Address array, uint first_channel, uint stride, uint type) {
  Run run;
  UNROLLED(i, 8u)
    run.channels[i] = element(array, min(first_channel + i, args.group_inputs - 1u) * stride, type);
  return run;
}

// Channels past the last are zeros.
uvec4 packed_run(Run run, uint first_channel, uint channels, int exponent) {
  uvec4 words = uvec4(0u);
  UNROLLED(i, 8u) {
    uint kept = uint(int(first_channel + i - channels) >> 31);
    words[i / 2u] |= (f16_bits(run.channels[i] * power_of_two(-exponent)) & kept) << (16u * (i % 2u));
  }
  return words;
}

void measure_input(uint item) {
  uint piece = take(item, args.amax_pieces), elements = args.groups * args.group_inputs * input_pixels();
  uint share = DIVIDE_UP(elements, args.amax_pieces);
  uint amax = amax_of(input_of(item), piece * share, min((piece + 1u) * share, elements), INPUT_TYPE);
  if (THREAD == 0u) Words(scales_of(item)).at[1u + piece] = amax;
}

// An item is one step's channels of THREADS pixels.
void pack_input(uint item) {
  uint pixels = input_pixels(), pixel = take(item, DIVIDE_UP(pixels + 1u, THREADS)) * THREADS + THREAD;
  uint step = take(item, steps_of_a_tap());
  Address target = advance(args.target, item, packed_group_bytes());
  uint group = take(item, args.groups), amax = 0u;
  uint start = input_index(group * args.group_inputs, min(pixel, pixels - 1u));
  Address source = advance(input_of(item), start * TYPE_BYTES(INPUT_TYPE));
  Run runs[RUNS];
  UNROLLED(run, RUNS) runs[run] = load_run(source, step * TILE_K + 8u * run, input_index(1u, 0u), INPUT_TYPE);

  Words scales = Words(scales_of(item));
  for (uint piece = THREAD; piece < args.amax_pieces; piece += THREADS)
    amax = max(amax, scales.at[1u + piece]);
  int exponent = INPUT_TYPE == TYPE_F16 ? 0 : exponent_for(largest_in_workgroup(amax));
  if (pixel + step + group == 0u) scales.at[0] = uint(exponent);
  if (pixel > pixels) return;
  UNROLLED(run, RUNS) {
    Words4(target).at[(step * RUNS + run) * (pixels + 1u) + pixel] =
        packed_run(runs[run], step * TILE_K + 8u * run, pixel < pixels ? args.group_inputs : 0u, exponent);
  }
}

// An item is an output channel.
void pack_weights(uint item) {
  uint taps = volume(WINDOW), depth = taps * args.group_inputs;
  Address row = advance(args.weights, item * depth * TYPE_BYTES(WEIGHT_TYPE));
  int exponent = WEIGHT_TYPE == TYPE_F16 ? 0 : exponent_for(amax_of(row, 0u, depth, WEIGHT_TYPE));
  if (THREAD == 0u) Words(args.scales).at[item] = uint(exponent);
  uint channel = take(item, args.group_outputs);
  for (uint run = THREAD; run < packed_weight_runs(); run += THREADS) {
    uint tap = run, first_channel = 8u * take(tap, steps_of_a_tap() * RUNS);
    Run values = load_run(advance(row, tap * TYPE_BYTES(WEIGHT_TYPE)), first_channel, taps, WEIGHT_TYPE);
    Words4(args.target).at[(item * packed_weight_runs() + run) * args.group_outputs + channel] =
        packed_run(values, first_channel, args.group_inputs, exponent);
  }
}

void process_item(uint item) {
  if (STAGE == MEASURE_INPUT) measure_input(item);
  if (STAGE == PACK_INPUT) pack_input(item);
  if (STAGE == PACK_WEIGHTS) pack_weights(item);
}
