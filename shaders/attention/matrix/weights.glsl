// The online softmax on fragments: from the dot products of a step to its weights.

// A weight may reach 2^WEIGHT_LIMIT, and a reference moves so that the largest is about 2^WEIGHT_START. With
// a lower start references would move less often, but a large value with a tiny weight would lose its
// precision.
const float WEIGHT_LIMIT = MMA_TYPE == TYPE_F16 ? 15.9 : 4.0,
            WEIGHT_START = MMA_TYPE == TYPE_F16 ? 12.0 : -4.0;

Accumulator sums[ROW_FRAGMENTS * SUM_FRAGMENTS];
Accumulator references[ROW_FRAGMENTS];
Accumulator totals[ROW_FRAGMENTS];                    // A column adds the weights of every MMA_N-th key.
Accumulator scores[ROW_FRAGMENTS * SCORE_FRAGMENTS];  // And then the weights.
bool stays_in_registers;

#define SCORES(i, j) scores[(i)*SCORE_FRAGMENTS + (j)]
#define FOR_ELEMENTS(e) UNROLLED(e, scores[0].length())

void scale_scores(bool is_careful) {
  if (KEY_IS_QUANTIZED && is_careful) {
    UNROLLED(j, SCORE_FRAGMENTS) {
      Accumulator divisors = factor_fragment(KEY_INDEX * STEP + j * MMA_N, LARGE_ROW_DIVISOR);
      UNROLLED(i, ROW_FRAGMENTS) SCORES(i, j) = SCORES(i, j) * divisors;
    }
  }
  UNROLLED(i, ROW_FRAGMENTS)
    UNROLLED(j, SCORE_FRAGMENTS) FOR_ELEMENTS(e) {
        // Fused with the subtraction, the largest of huge scores would not give its own reference.
        precise float scaled = SCORES(i, j)[e] * query_scales[i][e];
        SCORES(i, j)[e] = capped(scaled);
      }
}

// A row that sees a value which was dropped for not being finite gets NaN. A value that was divided gets a
// weight that is so much larger.
void store_biases(Row row, uint first_key, uint first_cell, uint quad, vec4 mask, bool is_careful) {
  vec4 biases;
  UNROLLED(c, 4u) biases[c] = bias_of(row, first_key + first_cell + 4u * quad + c, mask[c]);
  if (is_careful) {
    UNROLLED(c, 4u) {
      uint flags = row_flags[VALUE_INDEX * STEP + first_cell + 4u * quad + c];
      if (biases[c] != HIDDEN_SCORE && flags != 0u)
        biases[c] = (flags & IS_NOT_FINITE) != 0u ? NOT_A_NUMBER : biases[c] + log2(LARGE_ROW_DIVISOR);
    }
  }
  OWN_SCRATCH(quad) = floatBitsToUint(biases);
}

void add_biases(uint step, bool is_careful) {
  uint first_key = first_key_of(step);
  bool is_whole = has_mask() && mask_is_aligned() && first_key + STEP <= args.key_count;
  UNROLLED(i, ROW_FRAGMENTS) {
    Row row = row_of(FIRST_ROW(i) + OWN_ROW);
    Address line = advance(mask_address(row), first_key, ELEMENT_STRIDE(MASK));
    UNROLLED(j, SCORE_FRAGMENTS) {
      sync_lanes();
      if (is_whole && !is_careful) {
        FOR_OWN(octet, MMA_N / 8u) {
          Octet mask = load_octet(line, j * MMA_N / 8u + octet, MASK_TYPE);
          UNROLLED(h, 2u) store_biases(row, first_key, j * MMA_N, 2u * octet + h, mask.quad[h], false);
        }
      } else {
        [[dont_unroll]] for (uint quad = OWN_PART; quad < MMA_N / 4u; quad += ROW_PARTS) {
          vec4 mask = vec4(0.0);
          if (has_mask()) {
            mask = load_checked_quad(line, ELEMENT_STRIDE(MASK), j * MMA_N + 4u * quad,
                                     args.key_count - first_key, MASK_TYPE);
          }
          store_biases(row, first_key, j * MMA_N, quad, mask, is_careful);
        }
      }
      Accumulator biases = load_scratch();
      FOR_ELEMENTS(e) SCORES(i, j)[e] = biased(SCORES(i, j)[e], biases[e]);
    }
  }
}

// Each element's largest score in this step. An element keeps its row from fragment to fragment.
Accumulator largest_scores(uint i) {
  Accumulator largest = SCORES(i, 0u);
  UNROLLED(j, SCORE_FRAGMENTS - 1u) FOR_ELEMENTS(e) largest[e] = max(largest[e], SCORES(i, j + 1u)[e]);
  return largest;
}

// Comparisons rather than max(), in which one row's NaN might hide another row's score.
bool passes_a_reference() {
  bool passes = false;
  UNROLLED(i, ROW_FRAGMENTS) {
    Accumulator largest = largest_scores(i);
    FOR_ELEMENTS(e) {
      precise float exponent = largest[e] - references[i][e];
      bool is_above = exponent > WEIGHT_LIMIT;
      passes = passes || is_above;
    }
  }
  return passes;
}

void move_references() {
  UNROLLED(i, ROW_FRAGMENTS) {
    store_scratch(largest_scores(i), 0u);
    vec4 columns = scratch_quad(0u);
    UNROLLED(quad, MMA_N / 4u) columns = max(columns, scratch_quad(quad));
    Accumulator largest = row_fragment(max(max(columns.x, columns.y), max(columns.z, columns.w))), decays;
    FOR_ELEMENTS(e) {
      precise float old = references[i][e], exponent = largest[e] - old;
      precise float moved = exponent > WEIGHT_LIMIT ? ceil(largest[e]) - WEIGHT_START : old;
      // Next to a huge score, the subtraction may have rounded too far.
      precise float reached = largest[e] - moved;
      if (reached > WEIGHT_LIMIT) moved = largest[e];
      decays[e] = decay_of(old - moved);
      references[i][e] = moved;
    }
    totals[i] = totals[i] * decays;
    UNROLLED(c, SUM_FRAGMENTS) sums[i * SUM_FRAGMENTS + c] = sums[i * SUM_FRAGMENTS + c] * decays;
  }
}

// Replaces the scores of one strip with their weights.
void weigh_strip(uint i, uint strip, bool is_careful) {
  UNROLLED(within, STRIP / MMA_N) {
    uint j = strip * STRIP / MMA_N + within;
    Accumulator inverses = Accumulator(1.0);
    if (VALUE_IS_QUANTIZED && is_careful)
      inverses = factor_fragment(VALUE_INDEX * STEP + j * MMA_N, 1.0 / LARGE_ROW_DIVISOR);
    FOR_ELEMENTS(e) {
      precise float weight = exp2(SCORES(i, j)[e] - references[i][e]);
      precise float total = totals[i][e] + (VALUE_IS_QUANTIZED && is_careful ? weight * inverses[e] : weight);
      SCORES(i, j)[e] = weight;
      totals[i][e] = total;
    }
  }
}

// Only if orders_agree().
A_Fragment weights_in_registers(Accumulator weights) {
  A_Fragment operand;
  UNROLLED(pair, ELEMENTS / 2u) {
    MmaWord rounded = MmaWord(weights[2u * pair], weights[2u * pair + 1u]);
    operand[2u * pair] = rounded.x;
    operand[2u * pair + 1u] = rounded.y;
  }
  return operand;
}

// Operand `k` of a strip, in any order of elements.
A_Fragment weights_through_scratch(uint i, uint strip, uint k) {
  UNROLLED(within, STRIP / MMA_N)
    store_scratch(SCORES(i, strip * STRIP / MMA_N + within), within * MMA_N / 4u);
  uvec4 words[DIVIDE_UP(MMA_K / 8u, ROW_PARTS)];
  FOR_OWN(octet, MMA_K / 8u) {
    uint quad = k * MMA_K / 4u + 2u * octet;
    words[turn] = narrow_octet(scratch_quad(quad), scratch_quad(quad + 1u));
  }
  sync_lanes();
  FOR_OWN(octet, MMA_K / 8u) OWN_SCRATCH(octet) = words[turn];
  return load_scratch_operand();
}
