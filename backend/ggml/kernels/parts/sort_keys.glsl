// Integers in the order of the floats, so that even NaNs get ranks of their own.
uint sort_key(float x, bool is_reversed) {
  uint bits = floatBitsToUint(x);
  return ((bits >> 31) != 0u ? ~bits : bits | 0x80000000u) ^ (is_reversed ? ~0u : 0u);
}
