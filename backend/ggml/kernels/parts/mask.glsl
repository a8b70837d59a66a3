// The mask and the weights of a softmax, for softmax.comp and the attention kernels.

// What ALiBi multiplies a head's mask by; 1 where max_bias is 0.
float mask_slope(uint head, uint heads, float max_bias) {
  if (max_bias <= 0.0) return 1.0;
  uint whole = 1u << findMSB(heads);
  float steps = head < whole ? float(head + 1u) : float(head - whole) + 0.5;
  return exp2(-max_bias * steps / float(whole));
}

// A score under a mask, which hides even a score that is not a number.
float masked(float score, float mask, float slope) { return mask < LOWEST ? LOWEST : score + slope * mask; }

float weight_of(float score, float peak) { return score == LOWEST ? 0.0 : exp(score - peak); }
