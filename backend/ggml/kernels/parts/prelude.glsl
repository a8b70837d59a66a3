// Included first by every kernel of the plugin. Nothing here asks for more than the baseline device has.
#include "common/language.glsl"
#include "common/types.glsl"

#include "common/bytes.glsl"
#ifdef PORTABLE
layout(constant_id = 15) const bool ROUNDS_TO_NEAREST = true;
#include "pinned/arithmetic.glsl"
#include "pinned/conversions.glsl"
#include "pinned/division.glsl"
#include "pinned/fixed_point.glsl"
#else
#include "common/conversions.glsl"
#endif

const Address ABSENT = Address(0u);
// Stands for minus infinity, on which arithmetic is not portable.
const float LOWEST = -3.0e38;
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)

// The first push constants of every kernel, which the library fills in (anygemm_kernel.h). A dispatch does a
// range of items with any number of workgroups, which is how the time budget and the load limit are kept.
struct Work {
  Address marks;
  uint first_item, end_item;
};

#define FOR_EACH_ITEM(item) \
  for (uint item = work.first_item + gl_WorkGroupID.x; item < work.end_item; item += gl_NumWorkGroups.x)

// The whole of a kernel in which each invocation computes one of `count` elements by itself.
#define MAIN_OVER_ELEMENTS(count, compute)  \
  void main() {                             \
    FOR_EACH_ITEM(item) {                   \
      uint index = item * THREADS + THREAD; \
      if (index < (count)) compute(index);  \
    }                                       \
    leave_mark(work.marks);                 \
  }

// A tensor whose rows are contiguous. Strides count bytes, and no tensor spans 4 GiB. The address is two
// words so that the struct needs no padding.
struct Rows {
  uint low, high;
  uint stride1, stride2, stride3;
};

Address row_address(Rows rows, uvec3 at) {
  return advance(Address(rows.low, rows.high),
                 at.x * rows.stride1 + at.y * rows.stride2 + at.z * rows.stride3);
}

// Takes the fastest coordinate off an index. Most tensors have few axes, so the division is usually skipped.
uint take(inout uint index, uint extent) {
  uint rest = 0u;
  if (index >= extent) rest = index / extent;
  uint coordinate = index - rest * extent;
  index = rest;
  return coordinate;
}

uint wrapped(uint coordinate, uint extent) { return take(coordinate, extent); }

uvec3 row_coordinates(uint row, uint extent1, uint extent2) {
  uint first = take(row, extent1), second = take(row, extent2);
  return uvec3(first, second, row);
}

uvec4 coordinates(uint index, uvec3 extents) {
  uint first = take(index, extents.x);
  return uvec4(first, row_coordinates(index, extents.y, extents.z));
}

// `stride` is that of the first axis.
Address locate(Rows rows, uint stride, uvec4 at) { return advance(row_address(rows, at.yzw), at.x * stride); }

uvec2 halves_of(uint word) { return uvec2(word & 0xffffu, word >> 16); }

float load_float(Address array, uint index) { return uintBitsToFloat(Words(array).at[index]); }
void store_float(Address array, uint index, float x) { Words(array).at[index] = floatBitsToUint(x); }
