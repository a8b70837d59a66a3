// Division of small numbers, which is on the path of every generated token. A compiler's general one takes
// five times as many instructions.

// Exact for a dividend below 2^19, with the 2.5 units of error that Vulkan allows.
uint small_quotient(uint dividend, uint divisor) {
#ifdef PORTABLE
  // It would be exact here too, but the tests allow a portable module no loose float instruction.
  return dividend / divisor;
#else
  return uint((float(dividend) + 0.5) / float(divisor));
#endif
}

uint take_digit(inout uint number, uint base) {
  uint rest = small_quotient(number, base), digit = number - rest * base;
  number = rest;
  return digit;
}
