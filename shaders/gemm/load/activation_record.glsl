// Activations that were rounded to 8 bits are rows of records, one for each 32: their signed bytes, their
// f32 scale, the f32 sum of what they stand for, and padding that keeps the bytes aligned. A portable
// record holds the sum of the bytes themselves.
const uint RECORD_BYTES = 48u;
