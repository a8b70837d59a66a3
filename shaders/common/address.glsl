// Device addresses and their arithmetic. Addresses and strides are 64-bit byte counts held as (low, high),
// since 64-bit integers are optional. An index into one of these references must stay below 2^31 bytes,
// because drivers scale it in 32 bits.
#define Address uvec2

// None is readonly: NVIDIA's compiler would move such a load past a barrier, to just before its use.
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Words2 { uvec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Words4 { uvec4 at[]; };

// A line is a row of a row-major matrix or a column of a column-major one, so it is contiguous. The stride is
// the bytes from one line to the next.
struct Matrix {
  Address address;
  uvec2 stride;
};

// The part of an input that a tile reads: from first_row, and from first_k to end_k.
struct Source {
  Matrix matrix;
  uint first_row, rows, first_k, end_k, k;
  Address scales, zeros;  // The arrays of w4 and w8.
};

uvec2 wide_sum(uvec2 x, uvec2 y) {
  uint carry;
  uint low = uaddCarry(x.x, y.x, carry);
  return uvec2(low, x.y + y.y + carry);
}

uvec2 wide_product(uint count, uvec2 stride) {
  uint high, low;
  umulExtended(count, stride.x, high, low);
  return uvec2(low, high + count * stride.y);
}

Address advance(Address base, uint bytes) { return wide_sum(base, uvec2(bytes, 0u)); }
Address advance(Address base, uint count, uint stride) {
  return wide_sum(base, wide_product(count, uvec2(stride, 0u)));
}
Address advance(Address base, uint count, uvec2 stride) {
  return wide_sum(base, wide_product(count, stride));
}

Address containing_word(Address address) { return uvec2(address.x & ~3u, address.y); }

// Adds one to the completion counter, by which the host notices work that a driver dropped.
void leave_mark(Address marks) {
  if (THREAD == 0u && marks != uvec2(0u)) atomicAdd(Words(marks).at[0], 1u);
}
