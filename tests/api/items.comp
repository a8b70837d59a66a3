// A caller's kernel, as anygemm_kernel.h describes one. Each item adds to a row of words, so an item that is
// skipped or run twice shows.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROUNDS = 1u;
layout(constant_id = 2) const bool STOPS_EARLY = false;

layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Push {
  uvec2 marks;
  uint first_item, end_item;
  uvec2 rows;
  uint factor;
};

#ifdef DESCRIPTOR
layout(binding = 0) buffer Bound { uint bound; };
#endif

uint term(uint index) {
  uint value = index;
  for (uint turn = 0u; turn < ROUNDS; ++turn) {
    value = value * factor + 1u;
    if (STOPS_EARLY) break;
    value ^= turn;
  }
#ifdef DESCRIPTOR
  value += bound;
#endif
#ifdef FLOAT64
  value = uint(double(value) * 0.75lf);
#endif
  return value;
}

void main() {
  for (uint item = first_item + gl_WorkGroupID.x; item < end_item; item += gl_NumWorkGroups.x) {
    uint index = item * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    Words(rows).at[index] += term(index);
  }
  if (gl_LocalInvocationIndex == 0u && marks != uvec2(0u)) atomicAdd(Words(marks).at[0], 1u);
}
