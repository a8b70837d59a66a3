// Turns quantized weights and quantized activations into the sub-blocks that int8 dot products take.
#include "gemm/layouts/quantized_activations.glsl"
#include "gemm/load/int8_weights.glsl"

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
