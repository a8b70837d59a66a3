// Turns quantized weights into the sub-blocks that int8 dot products take.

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
