// The complementary error function in f32, which GLSL lacks. It needs only the prelude's UNROLLED.
//
// For z >= 0, erfc(z) = t P(t) exp(-z^2), where t = 1 / (z + 2) and P is the minimax fit that
// scripts/fit_erfc.py makes. The fit's relative error is 4.7e-8. With every operation rounded to nearest, the
// script measures 4.2e-7 up to z = 1, 7.7e-7 up to 4, and 4.1e-6 up to 9.19, past which erfc is subnormal.
// The growth is the rounding of z^2.
float erfc_of_positive(float z) {
  const float FIT[9] = float[](-30.25775, 72.88661, -62.39846, 17.817509, -0.85936886, 3.2445533, 1.9446315,
                               1.1295149, 0.56417245);
  precise float t = 1.0 / (z + 2.0), polynomial = FIT[0];
  UNROLLED(i, 8u) polynomial = polynomial * t + FIT[i + 1u];
  precise float power = -z * z, result = polynomial * t * exp(power);
  return result;
}
