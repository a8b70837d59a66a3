// Turns quantized weights and quantized activations into the sub-blocks that int8 dot products take.
#include "gemm/layouts/quantized_activations.glsl"

// The factors are the scales of the sub-block's two halves, or its scale and offset.
Int8SubBlock to_int8_sub_block(SubBlock weights) {
  Int8SubBlock sub_block;
  UNROLLED(quad, 8u) sub_block.values[quad / 4u][quad % 4u] = sub_block_values(weights, quad);
  vec2 first = sub_block_scale(weights, 0u),
       last = SUB_BLOCK_SCALES == 2u ? sub_block_scale(weights, 4u) : first;
  sub_block.factors = SUB_BLOCK_SCALES == 2u ? vec2(first.x, last.x) : first;
  sub_block.half_terms = vec2(first.y, last.y);
  return sub_block;
}

Int8SubBlock with_half_sums(Int8SubBlock activations) {
  if (HAS_TWO_OFFSETS)
    UNROLLED(i, 2u) activations.half_terms[i] = float(add_dots(activations.values[i], uvec4(0x01010101u), 0));
  return activations;
}

// `place` is a row and a sub-block of the step. Past the end of K the factors are zero.
Int8SubBlock load_q8_block(Source activations, uvec2 place) {
  uint row = min(activations.first_row + place.x, activations.rows - 1u);
  uint index = activations.first_k / SUB_BLOCK_LENGTH + place.y,
       last = activations.end_k / SUB_BLOCK_LENGTH - 1u;
  Address line =
      wide_sum(activations.matrix.address,
               B_IS_GATHERED ? gathered_offset(MATRIX_B, row) : wide_product(row, activations.matrix.stride));
  Address q8_block = advance(line, min(index, last), ACTIVATION_BLOCK_BYTES);
  Int8SubBlock sub_block;
  UNROLLED(j, 2u) sub_block.values[j] = Words4(q8_block).at[j];
  sub_block.factors = index <= last ? uintBitsToFloat(Words2(q8_block).at[4]) : vec2(0.0);
  return sub_block;
}
