// From a scaled dot product to a score in base 2: the soft cap, the mask, the window and ALiBi.

// The series keeps small arguments accurate, which a large cap would otherwise spoil.
float capped(float x) {
  if (SOFT_CAP == 0u) return x;
  precise float square = x * x;
  precise float near_zero =
      x * fma(square, fma(square, fma(square, -17.0 / 315.0, 2.0 / 15.0), -1.0 / 3.0), 1.0);
  precise float elsewhere = 1.0 - 2.0 / (exp2(2.0 * LOG2_E * x) + 1.0);
  precise float score = uintBitsToFloat(SOFT_CAP) * LOG2_E * (abs(x) < 0.125 ? near_zero : elsewhere);
  return score;
}

// What a head's mask is multiplied by.
float slope_of(uint head) {
  if (MAX_BIAS == 0u) return LOG2_E;
  uint whole = 1u << findMSB(key_heads() * group_heads());
  float steps = head < whole ? float(head + 1u) : float(head - whole) + 0.5;
  precise float slope = LOG2_E * exp2(-uintBitsToFloat(MAX_BIAS) * steps / float(whole));
  return slope;
}

// Minus infinity is less, and so are the least numbers of f32 and bf16.
const float HIDING_MASK = -1.1e38;

// What is added to the score of a key, counted in the round. `mask` is zero if there is none.
float bias_of(Row row, uint key, float mask) {
  int behind = args.first_position + int(row.query) - int(key);
  bool is_in_reach = key < args.key_count;
  if (REACH_BEFORE != UNLIMITED_REACH && behind > int(REACH_BEFORE)) is_in_reach = false;
  if (REACH_AFTER != UNLIMITED_REACH && -behind > int(REACH_AFTER)) is_in_reach = false;
  if (MAX_BIAS != 0u && !has_mask()) mask = -float(abs(behind));
  precise float bias = slope_of(row.head) * mask;
  return !is_in_reach || mask <= HIDING_MASK ? HIDDEN_SCORE : bias;
}

// The mask hides even a score that is not a number.
float biased(float score, float bias) {
  precise float sum = score + bias;
  return floatBitsToUint(bias) == floatBitsToUint(HIDDEN_SCORE) ? HIDDEN_SCORE : sum;
}
