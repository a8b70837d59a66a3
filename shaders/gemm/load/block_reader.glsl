// Reads A's tile of quantized weights into registers, a step at a time. The includer defines A_SLICES, the
// slices that one invocation reads in a step, and A_slice_place(i), the row and the slice of the tile.

Slice A_slices[A_SLICES];
Source A_blocks;
const bool A_is_regular = true;

void A_start_reading(Source source) { A_blocks = source; }

void A_read_slices() {
  UNROLLED(i, A_SLICES) {
    uvec2 place = A_slice_place(i);
    A_slices[i] = read_slice(A_blocks, place.x, A_blocks.first_k / SLICE_LENGTH + place.y);
  }
  A_blocks.first_k += STEP_STRIDE;
}

#ifndef UNIT_F16
void A_read_whole() { A_read_slices(); }
void A_read_ragged() { A_read_slices(); }
#endif
