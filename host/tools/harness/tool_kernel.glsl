// The shader's side of a custom kernel (backend/include/anygemm_kernel.h), for the tools and the tests.
// main() loops over its items with FOR_EACH_ITEM, and ends with leave_mark(args.marks).
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(local_size_x_id = 0) in;
#define THREAD gl_LocalInvocationID.x

#include "common/address.glsl"

// The first members of the push constants, which are named args. The library fills them in.
#define LIBRARY_ARGUMENTS \
  Address marks;          \
  uint first_item, end_item

#define FOR_EACH_ITEM(item) \
  for (uint item = args.first_item + gl_WorkGroupID.x; item < args.end_item; item += gl_NumWorkGroups.x)
