// The guard of the portable kernels' fast path. It proves, from the exponents of a chunk's inputs, that no
// product or sum in it was subnormal, infinite or NaN, so that the device's own arithmetic gave IEEE's
// answer. A chunk that fails is done again with pinned operations. Readers track the range of what they store
// to shared memory; for quantized operands, that is the scales and offsets.

// Magnitudes, as bits. `least` is one less than it stands for, so that a zero wraps round and is ignored.
struct Range {
  uint least, largest;
};

Range A_range, B_range;
bool is_redoing;

// Exponent fields: A's least and B's, then the complements of their largest, so that all are minimums.
shared uint chunk_fields[4];

void track_range(inout Range range, float x) {
  uint magnitude = floatBitsToUint(x) & 0x7fffffffu;
  range = Range(min(range.least, magnitude - 1u), max(range.largest, magnitude));
}

// A barrier must come before the next chunk_is_safe().
void reset_guard() {
  A_range = B_range = Range(0xffffffffu, 0u);
  if (THREAD == 0u)
    UNROLLED(i, 4u) chunk_fields[i] = 255u;
}

// All invocations call this together, and get the same answer.
bool chunk_is_safe() {
  barrier();
  uvec4 own = uvec4(A_range.least >> 23, B_range.least >> 23, 255u - (A_range.largest >> 23),
                    255u - (B_range.largest >> 23));
  UNROLLED(i, 4u) atomicMin(chunk_fields[i], own[i]);
  barrier();
  ivec2 least = ivec2(chunk_fields[0], chunk_fields[1]) - 127;
  ivec2 largest = 128 - ivec2(chunk_fields[2], chunk_fields[3]);
#ifdef FORMAT
  // Scales are multiplied by integers below 2^20, and two such products may cancel to a scale's last bit.
  least.x -= 23;
  largest.x += 21;
#endif
  // A chunk's sum then stays below 2^100, so that the 2^22 chunks of the longest k cannot overflow.
  return min(least.x, least.y) >= -126 && max(largest.x, largest.y) <= 127 &&
         least.x + least.y >= MIN_ADDEND_EXPONENT && largest.x + largest.y <= 88;
}
