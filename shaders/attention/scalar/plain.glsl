// The products of attention/scalar.comp, in plain f32 arithmetic.

// A weight may reach 2^WEIGHT_LIMIT, and a reference moves so that the largest is about 2^WEIGHT_START.
const float WEIGHT_LIMIT = 0.0, WEIGHT_START = -4.0;
// Minus zero, which tells a hidden key from one whose weight has underflowed.
const uint HIDDEN_WEIGHT = 0x80000000u;

shared float weights[STEP * ROWS];
#define WEIGHT(key, row) weights[(key)*ROWS + (row)]

void begin_queries() {
  [[dont_unroll]] for (uint place = THREAD; place < ROWS * KEY_OCTETS; place += THREADS) {
    Octet loaded = load_query_octet(place);
    UNROLLED(i, 2u) shared_quads[2u * place + i] = floatBitsToUint(loaded.quad[i]);
  }
}

void end_queries() {}

float scale_of(uint row) { return args.scale; }

void multiply_keys() {
  precise float dots[ROWS];
  UNROLLED(row, ROWS) dots[row] = 0.0;
  UNROLLED(i, OWN_OCTETS) {
    if (KEY_OCTETS % SEGMENTS != 0u && OWN_OCTET(i) >= KEY_OCTETS) break;
    Octet key = KEY_widen_piece(key_pieces[i], 8u);
    UNROLLED(h, 2u)
      UNROLLED(row, ROWS) {
        vec4 query = uintBitsToFloat(shared_quads[2u * (row * KEY_OCTETS + OWN_OCTET(i)) + h]);
        UNROLLED(e, 4u) dots[row] = fma(query[e], key.quad[h][e], dots[row]);
      }
  }
  UNROLLED(row, ROWS) segment_dots[row * THREADS + THREAD] = dots[row];
}

// Returns the weight as the values will meet it.
float store_weight(uint key, uint row, float weight, bool hides) {
  WEIGHT(key, row) = uintBitsToFloat(hides ? HIDDEN_WEIGHT : floatBitsToUint(weight));
  return weight;
}

bool is_hidden(uint key, uint row) { return floatBitsToUint(WEIGHT(key, row)) == HIDDEN_WEIGHT; }

void add_values() {
  UNROLLED(i, TEAM_KEYS * OWN_QUADS) {
    vec4 value = VALUE_widen_piece(value_pieces[i], 4u).quad[0];
    UNROLLED(row, ROWS) {
      uint place = row * OWN_QUADS + i % OWN_QUADS;
      precise vec4 sum = fma(vec4(WEIGHT(VALUE_CELL(i), row)), value, sums[place]);
      sums[place] = sum;
    }
  }
}
