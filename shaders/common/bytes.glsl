// Byte stores without 8-bit types. This stores the low `count` bytes of a word, 1 to 4, at any address. It
// uses atomics because the rest of a word may be another invocation's, or lie outside the operand.
void store_bytes(Address address, uint bits, uint count) {
  uint skipped = address.x & 3u, mask = 0xffffffffu >> (32u - 8u * count);
  Words words = Words(containing_word(address));
  if (skipped == 0u && count == 4u) {
    words.at[0] = bits;
    return;
  }
  atomicAnd(words.at[0], ~(mask << (8u * skipped)));
  atomicOr(words.at[0], (bits & mask) << (8u * skipped));
  if (skipped + count > 4u) {
    atomicAnd(words.at[1], ~(mask >> (32u - 8u * skipped)));
    atomicOr(words.at[1], (bits & mask) >> (32u - 8u * skipped));
  }
}
