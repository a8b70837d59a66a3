// Where a GEMV kernel's results go, and what its epilogue adds to them.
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
