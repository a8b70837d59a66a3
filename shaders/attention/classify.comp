#version 460
// Reads the mask once for all key heads, and leaves the class of each step in the workspace. An item here is
// one word of classes, which is 32 steps, of one tile.
#extension GL_GOOGLE_include_directive : require
#define CLASSIFIES
#include "attention/arguments.glsl"

#include "attention/elements.glsl"
#include "attention/tile.glsl"

#include "attention/classes.glsl"

void main() {
  uint words = DIVIDE_UP(chunk_steps(), 32u);
  for (uint item = first_item() + gl_WorkGroupID.x; item < end_item(); item += gl_NumWorkGroups.x) {
    locate_tile(item / words * (MASK_HEADS == 1u ? key_heads() : 1u));
    if (THREAD == 0u) seen_steps[0] = mixed_steps[0] = 0u;
    barrier();
    uint word = item % words;
    uvec2 classes = classes_by_position(word).x != 0u ? scan_mask(word) : uvec2(0u);
    if (classes.x != 0u) atomicOr(seen_steps[0], classes.x);
    if (classes.y != 0u) atomicOr(mixed_steps[0], classes.y);
    barrier();
    if (THREAD == 0u) stored_classes().at[word] = uvec2(seen_steps[0], mixed_steps[0]);
  }
  leave_mark(args.marks);
}
