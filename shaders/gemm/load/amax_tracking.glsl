// Tracks the amax that one invocation has met in each of its rows; see common/row_scales.glsl. The includer
// defines SIDE(name), SIDE(SLOTS), SIDE(slot_row)(slot), SIDE(FIRST_ROW_WORD), and SIDE(AMAX_FACTOR), by
// which the largest tracked magnitude is multiplied to give the amax.

float SIDE(amaxes)[SIDE(SLOTS)];

void SIDE(clear_amax)() {
  UNROLLED(slot, SIDE(SLOTS)) SIDE(amaxes)[slot] = 0.0;
}

void SIDE(track_amax)(uint slot, float value) { SIDE(amaxes)[slot] = max(SIDE(amaxes)[slot], abs(value)); }

uint SIDE(amax)(uint slot) {
  bool is_normal = floatBitsToUint(SIDE(amaxes)[slot]) >= (1u << 23);
  return is_normal ? floatBitsToUint(SIDE(amaxes)[slot] * SIDE(AMAX_FACTOR)) : 0u;
}

// If this holds in every invocation, every row fits.
bool SIDE(own_amax_fit)(uint least) {
  bool fit = true;
  UNROLLED(slot, SIDE(SLOTS)) fit = fits_f16(SIDE(amax)(slot), least) && fit;
  return fit;
}

void SIDE(gather_amax)() {
  UNROLLED(slot, SIDE(SLOTS)) {
    uint index = SIDE(FIRST_ROW_WORD) + SIDE(slot_row)(slot), amax = SIDE(amax)(slot);
    if (amax != 0u) atomicMax(ROW_WORD(index), amax);
  }
}

// Valid once the row's word holds its restoring root.
float SIDE(row_scale)(uint slot) {
  uint index = SIDE(FIRST_ROW_WORD) + SIDE(slot_row)(slot);
  return scale_for(ROW_WORD(index));
}
