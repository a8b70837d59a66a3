// The constants and arguments of the convolution's kernels, as host/ops/convolution/planner.cpp writes them,
// and the geometry of a window.
//
// For matrix units, pack.comp first copies the operands to the workspace in f16. A run is 8 channels, and a
// group's channels are padded with zeros to a multiple of 32, and TILE_K divides the result.
//   scales    an exponent for each output channel; then for each batch, an exponent and the amax of each
//   piece weights   [group][tap][run][output channel] input     [batch][group][run][pixel]. One more pixel,
//   of zeros, stands for all that lie outside the image
#include "common/language.glsl"
#include "common/types.glsl"

#include "common/conversions.glsl"

layout(constant_id = 1) const uint TILE_M = 1u;  // Output channels.
layout(constant_id = 2) const uint TILE_N = 1u;  // Output pixels.
layout(constant_id = 3) const uint WEIGHT_TYPE = 0u;
layout(constant_id = 4) const uint INPUT_TYPE = 0u;
layout(constant_id = 5) const uint OUTPUT_TYPE = 0u;
layout(constant_id = 6) const bool INPUT_HAS_CHANNELS_LAST = false;
layout(constant_id = 7) const bool OUTPUT_HAS_CHANNELS_LAST = false;
layout(constant_id = 8) const bool HAS_BIAS = false;
layout(constant_id = 9) const uint TILE_K = 32u;  // The input channels of one step.
const uint RUNS = TILE_K / 8u;

struct Axis {
  uint size, output_size, window_and_dilation, stride_and_padding;
};

layout(push_constant) uniform Arguments {
  Address marks, weights, source, target, bias, scales;
  uint first_item, end_item, group_inputs, group_outputs, groups, amax_pieces;
  Axis axes[3];
}
args;

#define OF_AXES(field) uvec3(args.axes[0].field, args.axes[1].field, args.axes[2].field)
#define WINDOW (OF_AXES(window_and_dilation) & 0xffffu)

uint volume(uvec3 extent) { return extent.x * extent.y * extent.z; }
uint input_pixels() { return volume(OF_AXES(size)); }
uint output_pixels() { return volume(OF_AXES(output_size)); }
uint steps_of_a_tap() { return DIVIDE_UP(args.group_inputs, TILE_K); }

// Takes the fastest coordinate off an index.
uint take(inout uint index, uint extent) {
  uint rest = index / extent, coordinate = index - rest * extent;
  index = rest;
  return coordinate;
}

// Where an output pixel's window starts in the input. It wraps round if that is in the padding.
uvec3 corner_of(uint pixel) {
  pixel = min(pixel, output_pixels() - 1u);
  uint x = take(pixel, args.axes[0].output_size), y = take(pixel, args.axes[1].output_size);
  return uvec3(x, y, pixel) * (OF_AXES(stride_and_padding) & 0xffffu) - (OF_AXES(stride_and_padding) >> 16);
}

// The input pixel under a tap, or input_pixels() if there is none.
uint pixel_under(uvec3 corner, uvec3 tap) {
  uvec3 at = corner + tap * (OF_AXES(window_and_dilation) >> 16), size = OF_AXES(size);
  return all(lessThan(at, size)) ? (at.z * size.y + at.y) * size.x + at.x : input_pixels();
}

uvec3 next_tap(uvec3 tap) {
  if (++tap.x == WINDOW.x) tap = uvec3(0u, tap.y + 1u, tap.z);
  if (tap.y == WINDOW.y) tap = uvec3(0u, 0u, tap.z + 1u);
  return tap;
}

// In elements, within a batch.
uint input_index(uint channel, uint pixel) {
  return INPUT_HAS_CHANNELS_LAST ? pixel * args.groups * args.group_inputs + channel
                                 : channel * input_pixels() + pixel;
}

Address input_of(uint batch) {
  return advance(args.source, batch,
                 args.groups * args.group_inputs * input_pixels() * TYPE_BYTES(INPUT_TYPE));
}

Address scales_of(uint batch) {
  return advance(advance(args.scales, args.groups * args.group_outputs, 4u), batch,
                 4u * (1u + args.amax_pieces));
}

uint packed_group_bytes() { return 2u * TILE_K * steps_of_a_tap() * (input_pixels() + 1u); }
uint packed_weight_runs() { return volume(WINDOW) * steps_of_a_tap() * RUNS; }

float power_of_two(int exponent) { return intBitsToFloat((clamp(exponent, -126, 127) + 127) << 23); }

// The tiles that read the same pixels are neighbours.
struct Tile {
  uint first_channel, first_pixel, group, batch;
};

Tile tile_of(uint item) {
  uint channel = take(item, DIVIDE_UP(args.group_outputs, TILE_M)) * TILE_M;
  uint pixel = take(item, DIVIDE_UP(output_pixels(), TILE_N)) * TILE_N, group = take(item, args.groups);
  return Tile(channel, pixel, group, item);
}

// `channel` counts over all groups.
Address output_address(uint batch, uint channel, uint pixel) {
  uint channels = args.groups * args.group_outputs, bytes = TYPE_BYTES(OUTPUT_TYPE);
  uint index = OUTPUT_HAS_CHANNELS_LAST ? pixel * channels + channel : channel * output_pixels() + pixel;
  return advance(advance(args.target, batch, channels * output_pixels() * bytes), index * bytes);
}

float bias_of(uint channel) { return HAS_BIAS ? uintBitsToFloat(Words(args.bias).at[channel]) : 0.0; }

void process_item(uint item);

void main() {
  for (uint item = args.first_item + gl_WorkGroupID.x; item < args.end_item; item += gl_NumWorkGroups.x) {
    process_item(item);
    // The next item reuses shared memory.
    barrier();
  }
  leave_mark(args.marks);
}
