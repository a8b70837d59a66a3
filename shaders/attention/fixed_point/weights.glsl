// From the dot products of one row and four keys to their scores, and from those to their weights.

shared uint query_amaxes[ROWS];
shared int row_maxima[2u * ROWS];
shared uint row_totals[2u * ROWS];

// Adds a 64-bit integer to two words, in shared memory or in the workspace.
#define ADD_ATOMICALLY(words, index, integer)                                       \
  {                                                                                 \
    uint carry;                                                                     \
    uaddCarry(atomicAdd(words[index], integer.x), integer.x, carry);                \
    if (integer.y + carry != 0u) atomicAdd(words[(index) + 1u], integer.y + carry); \
  }

// The unit of a dot product that has been divided by 512. It is zero for a query that is out of range.
float query_unit(uint row) {
  uint field = field_of(query_amaxes[row], LEAST_FIELD);
  return uintBitsToFloat(field > MOST_FIELD ? 0u : (field - 5u) << 23);
}

vec4 scores_of(ivec4 dots, uvec4 key_units, float unit) {
  vec4 scores = times(times(pinned_conversion(dots), uintBitsToFloat(key_units)), unit);
  if (SOFT_CAP == 0u) return scores;
  vec4 cap = times(bounded(uintBitsToFloat(uvec4(SOFT_CAP)), MOST_BIAS), BITS_PER_NAT);
  return times(bounded(pinned_tanh(scores), 1.0), cap);
}

// `keys` are counted in the round. `mask` is zero if there is none.
vec4 with_biases(vec4 scores, Row row, uvec4 keys, vec4 mask) {
  ivec4 behind = args.first_position + int(row.query) - ivec4(keys);
  vec4 slope = vec4(BITS_PER_NAT);
  if (MAX_BIAS != 0u) {
    if (!has_mask()) mask = pinned_conversion(-abs(behind));
    slope = times(
        bounded(vec4(pinned_slope(uintBitsToFloat(MAX_BIAS), row.head, key_heads() * group_heads())), 1.0),
        slope);
  }
  scores = plus(scores, bounded(times(bounded(mask, MOST_MASK), slope), MOST_BIAS));
  scores = where(lessThan(magnitudes_of(mask), INFINITY_BITS), scores, vec4(MOST_MASK));
  UNROLLED(i, 4u) {
    bool is_hidden = keys[i] >= args.key_count || hides(mask[i]);
    if (REACH_BEFORE != UNLIMITED_REACH && behind[i] > int(REACH_BEFORE)) is_hidden = true;
    if (REACH_AFTER != UNLIMITED_REACH && -behind[i] > int(REACH_AFTER)) is_hidden = true;
    if (is_hidden) scores[i] = -1e38;
  }
  return scores;
}

Maxima with_scores(Maxima maxima, vec4 scores, ivec4 fields) {
  ivec4 rounded = floatBitsToInt(plus(scores, ROUNDER));
  UNROLLED(i, 4u) maxima = max(maxima, Maxima(rounded[i], rounded[i] + fields[i]));
  return maxima;
}

void publish_maxima(uint row, Maxima maxima) {
  if (maxima.x <= 0) return;
  atomicMax(row_maxima[2u * row], maxima.x);
  atomicMax(row_maxima[2u * row + 1u],
            floatBitsToUint(query_unit(row)) == 0u ? ROUNDER_BITS + SPOILT : maxima.y);
}

Maxima maxima_of(uint row) { return Maxima(row_maxima[2u * row], row_maxima[2u * row + 1u]); }

struct References {
  float shift;  // It brings the greatest score to about 254, where a float has 16 bits of fraction.
  int excess;
};

References references_of(uint row) {
  Maxima maxima = maxima_of(row);
  return References(float(254 - clamp(maxima.x - ROUNDER_BITS, -(1 << 22), 1 << 22)), maxima.y - maxima.x);
}

// `plain` are the weights that make the total. The result has each value's exponent in it too.
uvec4 weights_of(vec4 scores, ivec4 fields, References references, out uvec4 plain) {
  const uint POWER_OF_TWO[5] = uint[](14416566u, 56095294u, 259072477u, 744151257u, 1u << 30);
  uvec4 places = uvec4(max(floatBitsToInt(plus(scores, references.shift)), 0x43000000));
  uvec4 power = uvec4(POWER_OF_TWO[0]), low;
  UNROLLED(i, 4u) {
    umulExtended(power, places << 16, power, low);
    power += POWER_OF_TWO[i + 1u];
  }
  uvec4 drops = 0x4385u - (places >> 16);
  plain = ((power >> min(drops, 31u)) + 1u) >> 1;
  drops =
      mix(min(drops + uvec4(references.excess - fields), 31u), uvec4(31u), equal(places, uvec4(0x43000000u)));
  return ((power >> drops) + 1u) >> 1;
}
