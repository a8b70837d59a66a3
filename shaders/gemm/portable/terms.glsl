// The terms that sub-blocks of quantized weights and activations add to a portable sum, four at a time.

const bool HAS_SECOND_FACTOR = HAS_OFFSET ? true : SUB_BLOCK_SCALES == 2u;

// Each is (factor * count + second_factor * second_count) * b_scale. With HAS_TWO_OFFSETS, the brackets also
// add each half's offset times its sum.
struct Terms {
  vec4 factors, counts, second_factors, second_counts, b_scales;
  mat2x4 offsets, sums;
};

const Terms NO_TERMS = Terms(vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), mat2x4(0.0), mat2x4(0.0));

// Integers below 2^24 convert exactly, however the device rounds.
void set_term(inout Terms terms, uint i, Int8SubBlock a, Int8SubBlock b) {
  int low = add_dots(a.values[0], b.values[0], 0);
  int last = add_dots(a.values[1], b.values[1], SUB_BLOCK_SCALES == 2u ? 0 : low);
  terms.factors[i] = a.factors.x;
  terms.counts[i] = float(SUB_BLOCK_SCALES == 2u ? low : last);
  terms.second_factors[i] = a.factors.y;
  terms.second_counts[i] = SUB_BLOCK_SCALES == 2u ? float(last) : b.factors.y;
  terms.b_scales[i] = b.factors.x;
  if (!HAS_TWO_OFFSETS) return;
  UNROLLED(side, 2u) {
    terms.offsets[side][i] = a.half_terms[side];
    terms.sums[side][i] = b.half_terms[side];
  }
}

// Factors within these bounds give terms that are zero or from 2^-103 to 2^98, of which any k can be added.
bool are_safe_factors(vec4 factors) { return is_within(factors, -40, 38); }

vec4 device_terms(Terms terms) {
  vec4 inner = device_product(terms.factors, terms.counts);
  if (HAS_SECOND_FACTOR) inner = device_sum(inner, device_product(terms.second_factors, terms.second_counts));
  if (HAS_TWO_OFFSETS)
    UNROLLED(side, 2u) inner = device_sum(inner, device_product(terms.offsets[side], terms.sums[side]));
  return device_product(inner, terms.b_scales);
}

vec4 pinned_terms(Terms terms) {
  vec4 inner = pinned_product(terms.factors, terms.counts);
  if (HAS_SECOND_FACTOR) inner = pinned_sum(inner, pinned_product(terms.second_factors, terms.second_counts));
  if (HAS_TWO_OFFSETS)
    UNROLLED(side, 2u) inner = pinned_sum(inner, pinned_product(terms.offsets[side], terms.sums[side]));
  return pinned_product(inner, terms.b_scales);
}
