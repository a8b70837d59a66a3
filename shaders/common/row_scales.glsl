// Per-row scaling, by which rounding an operand to f16 costs precision but never range. A row whose largest
// magnitude (its amax) lies outside what f16 holds well is first multiplied by a power of two, and its
// accumulators are divided by that afterwards. Any other row is left as it is, so no row's bits depend on its
// neighbours. An amax is held as the bits of an f32.

const uint MAX_AMAX = 0x477fe000u;  // 65504
// 2^-8. From here up, the spacing of f16's subnormals is at most 2^-16 of the amax.
const uint MIN_DENSE_AMAX = 119u << 23;

// A row of zeros fits, and so does one of subnormal f32s, which a device may flush.
bool fits_f16(uint amax, uint least) { return amax < (1u << 23) || (amax >= least && amax <= MAX_AMAX); }

// The square root of the power of two that unscales a row whose amax was scaled into [2^13, 2^15). Two such
// roots multiply to a normal f32, so an accumulator can be unscaled without leaving f32's range on the way.
uint restoring_root(uint amax, uint least) {
  int exponent = fits_f16(amax, least) ? 0 : max((int((amax >> 23) & 0xffu) - 140) >> 1, -63);
  return uint(exponent + 127) << 23;
}

// 1 / root^2
float scale_for(uint root) { return uintBitsToFloat((381u << 23) - 2u * root); }

// A packed operand that was rounded to f16 ends with its amax values, as [row][slot]. Each slot covers chunks
// of K of its own, so that the first chunks need no cleared memory. host/ops/gemm/shader_interface.h has
// these numbers too.
const uint AMAX_CHUNK_LENGTH = 2048u, MAX_AMAX_SLOTS = 8u;

uint amax_slots(uint k) { return min(DIVIDE_UP(k, AMAX_CHUNK_LENGTH), MAX_AMAX_SLOTS); }

uvec2 stored_amax_bytes(uint rows, uint k) {
  return wide_product(DIVIDE_UP(rows, 32u), uvec2(128u * amax_slots(k), 0u));
}

// `packed` is the operand's fragments. Rows past the end are zeros.
uint stored_amax(Matrix packed, uint row, uint rows, uint k) {
  if (row >= rows) return 0u;
  Address amaxes = advance(packed.address, DIVIDE_UP(k, MMA_K) + 1u, packed.stride);
  Words slots = Words(advance(amaxes, row, 4u * amax_slots(k)));
  uint amax = 0u;
  UNROLLED(slot, MAX_AMAX_SLOTS) amax = max(amax, slots.at[min(slot, amax_slots(k) - 1u)]);
  return amax;
}

// The workgroup has a word of shared memory for each of its rows, which holds first the amax and later the
// restoring root. The includer declares row_words.
#define ROW_WORD(index) row_words[(index) / 4u][(index) % 4u]
