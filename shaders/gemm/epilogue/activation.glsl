// The epilogue's activation functions. They are `precise`, so that a device's pipelines all round alike.

#ifdef ACCUMULATE_F64
// GLSL has no exp for doubles. For x <= 0: x = n ln 2 + r, then Taylor's series on |r| <= 0.35.
double exp_of_negative(double x) {
  if (x < -708.0lf) return 0.0lf;
  double n = floor(x * 1.4426950408889634lf + 0.5lf);
  precise double r = (x - n * 0.693147180369123816490lf) - n * 1.90821492927058770002e-10lf;
  precise double series = 1.0lf;
  for (int term = 14; term > 0; --term) series = 1.0lf + series * r / double(term);
  return series * packDouble2x32(uvec2(0u, uint(int(n) + 1023) << 20));
}

// For z >= 0: the series of erf near zero, where it has not yet cancelled, and Laplace's continued
// fraction beyond.
double erfc_of_positive(double z) {
  double gaussian = exp_of_negative(-z * z) * 0.56418958354775628695lf;
  precise double tail = z < 1.5lf ? 1.0lf : z;
  if (z < 1.5lf) {
    for (int term = 28; term > 0; --term) tail = 1.0lf + tail * 2.0lf * z * z / double(2 * term + 1);
    tail = 1.0lf - 2.0lf * z * gaussian * tail;
    return tail;
  }
  for (int term = 100; term > 0; --term) tail = z + 0.5lf * double(term) / tail;
  return gaussian / tail;
}
#else
float exp_of_negative(float x) { return exp(x); }

#include "common/erfc.glsl"
#endif

// GELU and SiLU are x times a distribution function, taken from its small tail so that it never overflows.
Value activate(Value x) {
  if (ACTIVATION == ACTIVATION_RELU) return x < Value(0) ? Value(0) : x;
  if (ACTIVATION != ACTIVATION_GELU && ACTIVATION != ACTIVATION_SILU) return x;
  precise Value tail;
  if (ACTIVATION == ACTIVATION_GELU) {
    tail = Value(0.5) * erfc_of_positive(abs(x) * Value(0.70710678118654752440lf));
  } else {
    tail = exp_of_negative(-abs(x));
    tail /= Value(1) + tail;
  }
  precise Value result = x * (x < Value(0) ? tail : Value(1) - tail);
  return result;
}
