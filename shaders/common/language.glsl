// The extensions and macros that every kernel starts with. Nothing here asks for more than the baseline
// device has.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#if defined(PORTABLE) || defined(PINS_STAGES)
#extension GL_EXT_spirv_intrinsics : require
#endif

layout(local_size_x_id = 0) in;
const uint THREADS = gl_WorkGroupSize.x;
#define THREAD gl_LocalInvocationID.x

// Macros, because a specialization constant cannot be computed by a function.
#define LESSER(x, y) ((x) < (y) ? (x) : (y))
#define GREATER(x, y) ((x) > (y) ? (x) : (y))
#define DIVIDE_UP(x, y) (((x) + (y)-1u) / (y))
#define UNROLLED(i, count) [[unroll]] for (uint i = 0u; i < (count); ++i)

#include "common/address.glsl"
