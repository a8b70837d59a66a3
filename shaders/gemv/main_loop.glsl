// An item and the epilogue of the GEMV kernels of the level `run`, included last. The includer defines:
//   accumulate()                 multiplies the tile, and leaves its partial sums in shared memory
//   sum_of(row, column)          their total, after a barrier. The up weights' rows follow the gate's
//   squares_of(column)           the same for the squares of a token's activations
#include "gemv/results.glsl"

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

#include "gemv/main.glsl"
