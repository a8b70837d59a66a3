// The largest magnitude that one invocation has met in each of its rows; see common/row_scales.glsl.
// The includer defines SIDE(name), SIDE(SLOTS), SIDE(slot_row)(slot), SIDE(FIRST_ROW_WORD), and SIDE(REACH),
// by which such a magnitude is multiplied to give a top.

float SIDE(tops)[SIDE(SLOTS)];

void SIDE(clear_tops)() {
  UNROLLED(slot, SIDE(SLOTS)) SIDE(tops)[slot] = 0.0;
}

void SIDE(watch)(uint slot, float value) { SIDE(tops)[slot] = max(SIDE(tops)[slot], abs(value)); }

uint SIDE(top)(uint slot) {
  bool is_normal = floatBitsToUint(SIDE(tops)[slot]) >= 1u << 23;
  return is_normal ? floatBitsToUint(SIDE(tops)[slot] * SIDE(REACH)) : 0u;
}

// If this holds in every invocation, every row fits.
bool SIDE(own_tops_fit)(uint least) {
  bool fit = true;
  UNROLLED(slot, SIDE(SLOTS)) fit = fits_f16(SIDE(top)(slot), least) && fit;
  return fit;
}

void SIDE(gather_tops)() {
  UNROLLED(slot, SIDE(SLOTS)) {
    uint index = SIDE(FIRST_ROW_WORD) + SIDE(slot_row)(slot), top = SIDE(top)(slot);
    if (top != 0u) atomicMax(ROW_WORD(index), top);
  }
}

// Once the row's word holds its restoring root.
float SIDE(row_scale)(uint slot) {
  uint index = SIDE(FIRST_ROW_WORD) + SIDE(slot_row)(slot);
  return scale_for(ROW_WORD(index));
}
