// The entry point and the epilogue of the GEMV kernels, included last. The includer defines:
//   accumulate()                 multiplies the tile, and leaves its partial sums in shared memory
//   sum_of(row, column)          their total, after a barrier. The up weights' rows follow the gate's
//   squares_of(column)           the same for the squares of a token's activations
const uint RESULTS = OUTPUT_ROWS * TILE_N, OWN_RESULTS = DIVIDE_UP(RESULTS, THREADS);

// They are loaded before the product, so that its end does not wait for memory.
float own_biases[OWN_RESULTS * SIDES], own_addends[OWN_RESULTS];

// The row in the tile, and the column.
uvec2 result_place(uint i) {
  uint index = i * THREADS + THREAD;
  return uvec2(index % OUTPUT_ROWS, index / OUTPUT_ROWS);
}

bool is_stored(uvec2 place) { return place.y < column_count() && tile.first_row + place.x < tile.rows; }

Address element_of(uint address_word, uint stride_word, uvec2 place, uint type) {
  return advance(advance(ADDRESS_ARGUMENT(address_word), line_of(place.y), ARGUMENT(stride_word)),
                 tile.first_row + place.x, TYPE_BYTES(type));
}

float bias_of(uint side, uint row, uint slot) {
  Address bias = advance(ADDRESS_ARGUMENT(matrix_word(side, MATRIX_BIAS)), row, TYPE_BYTES(BIAS_TYPE));
  if (!HAS_EXPERT_BIASES) return load_element(bias, BIAS_TYPE);
  uint expert = expert_of(slot);
  return exists(expert) ? load_element(advance(bias, expert, tile.rows * TYPE_BYTES(BIAS_TYPE)), BIAS_TYPE)
                        : 0.0;
}

void load_addends() {
  UNROLLED(i, OWN_RESULTS) {
    uvec2 place = result_place(i);
    own_addends[i] = 0.0;
    UNROLLED(side, SIDES) own_biases[i * SIDES + side] = 0.0;
    if (!is_stored(place)) continue;
    if (HAS_C) own_addends[i] = load_element(element_of(C, C_STRIDE, place, C_TYPE), C_TYPE);
    if (BIAS == 0u) continue;
    uint row = tile.first_row + place.x;
    if (MIXES_EXPERTS) {
      for (uint slot = 0u; slot < ARGUMENT(N); ++slot)
        own_biases[i * SIDES] += weight_of(slot) * bias_of(0u, row, slot);
    } else {
      UNROLLED(side, SIDES) own_biases[i * SIDES + side] = bias_of(side, row, tile.slot);
    }
  }
}

void store_results() {
  float epsilon = uintBitsToFloat(ARGUMENT(EPSILON));
  UNROLLED(i, OWN_RESULTS) {
    uvec2 place = result_place(i);
    if (place.y >= TILE_N) continue;
    float factor = 1.0;
    if (NORM != 0u) {
      // An expert that does not exist has read no activations, and its sums stay zero.
      bool has_read = MIXES_EXPERTS || exists(expert_of(tile.slot));
      float squares = has_read ? squares_of(place.y) : float(ARGUMENT(K));
      factor = norm_factor(squares, ARGUMENT(K), epsilon, prescale_of(place.y));
      if (!is_second_attempt && place.x == 0u)
        prescales[place.y] = norm_prescale(squares, ARGUMENT(K), epsilon);
    }
    if (!is_stored(place)) continue;
    float values[SIDES];
    UNROLLED(side, SIDES) {
      precise float sum = sum_of(side * OUTPUT_ROWS + place.x, place.y) * factor;
      values[side] = sum * uintBitsToFloat(ARGUMENT(ALPHA));
      if (HAS_C && GATE == 0u) values[side] += uintBitsToFloat(ARGUMENT(BETA)) * own_addends[i];
      if (BIAS != 0u) values[side] += own_biases[i * SIDES + side];
    }
    float result = GATE == 0u ? activate(values[0])
                              : gated(HAS_TWO_SIDES ? values[0] : own_addends[i], values[SIDES - 1u]);
    store_element(element_of(output_word(0u), output_word(3u), place, D_TYPE), result, D_TYPE);
  }
}

void process_item(uint item) {
  locate_tile(ARGUMENT(FIRST_ITEM) + item);
  load_addends();
  is_second_attempt = false;
  [[dont_unroll]] while (true) {
    accumulate();
    barrier();
    store_results();
    if (NORM == 0u || is_second_attempt) break;
    barrier();
    UNROLLED(column, TILE_N) is_second_attempt = is_second_attempt || prescales[column] != 1.0;
    if (!is_second_attempt) break;
  }
}

void main() {
  uint item = gl_WorkGroupID.x;
  do {
    process_item(item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < ARGUMENT(ITEM_COUNT));
  leave_mark(ADDRESS_ARGUMENT(MARKS));
}
