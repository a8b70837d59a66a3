// Rounding an operand to f16 costs precision, never range. A row whose largest magnitude, its top, lies
// outside what f16 holds well is first multiplied by a power of two, and its sums are divided by that
// afterwards. Any other row is left as it is, so no row's bits depend on its neighbours. Tops are held as the
// bits of f32s.

const uint MOST_TOP = 0x477fe000u;  // 65504
// 2^-8. From here up, the spacing of f16's subnormals is at most 2^-16 of the top.
const uint LEAST_DENSE_TOP = 119u << 23;

// A row of zeros fits, and so does one of subnormal f32s, which a device may flush.
bool fits_f16(uint top, uint least) { return top < 1u << 23 || (top >= least && top <= MOST_TOP); }

// The square root of the power of two that restores a row, whose top is scaled into [2^13, 2^15). The product
// of two such roots is a normal f32, so a sum can be restored without leaving f32's range on the way.
uint restoring_root(uint top, uint least) {
  int exponent = fits_f16(top, least) ? 0 : max(int(top >> 23 & 0xffu) - 140 >> 1, -63);
  return uint(exponent + 127) << 23;
}

// 1 / root^2
float scale_for(uint root) { return uintBitsToFloat((381u << 23) - 2u * root); }

// A packed operand that was rounded to f16 ends with its tops, as [row][slot]. Each slot covers chunks of k
// of its own, so that the first chunks need no cleared memory. host/ops/gemm/shader_interface.h has these
// numbers too.
const uint TOP_CHUNK_LENGTH = 2048u, MOST_TOP_SLOTS = 8u;

uint top_slots(uint depth) { return min(DIVIDE_UP(depth, TOP_CHUNK_LENGTH), MOST_TOP_SLOTS); }

uvec2 stored_tops_bytes(uint rows, uint depth) {
  return wide_product(DIVIDE_UP(rows, 32u), uvec2(128u * top_slots(depth), 0u));
}

// `packed` is the operand's fragments. Rows past the end are zeros.
uint stored_top(Matrix packed, uint row, uint rows, uint depth) {
  if (row >= rows) return 0u;
  Address tops = advance(packed.address, DIVIDE_UP(depth, UNIT_K) + 1u, packed.pitch);
  Words slots = Words(advance(tops, row, 4u * top_slots(depth)));
  uint top = 0u;
  UNROLLED(slot, MOST_TOP_SLOTS) top = max(top, slots.at[min(slot, top_slots(depth) - 1u)]);
  return top;
}

// The workgroup has a word for each of its rows: the top, and then the restoring root. The includer declares
// them.
#define ROW_WORD(index) row_words[(index) / 4u][(index) % 4u]
