// The argument table of a batched or routed GEMM with small strides and counts. It travels in push constants
// that the GEMM has no use for: those of C, the bias, beta and the high word of alpha. That saves a dispatch
// and a barrier. host/ops/gemm/short_table.cpp writes it.
//
//   Word      Batched                            Routed
//   c         B's two strides                    The same
//   beta      A's and D's inner strides          The same; D's batches lie one after another
//   bias      A's and D's outer strides          The ids, whose inner stride is 1
//   c_stride  The inner count                    That, and B's period in the high half
//   alpha.y   A's and B's divisors, a byte each  The experts, and the ids' outer stride in the high half

uint short_inner_count() { return IS_ROUTED ? args.c_stride & 0xffffu : args.c_stride; }
uint short_b_period() { return args.c_stride >> 16; }
uint short_expert_count() { return args.alpha.y & 0xffffu; }
Address short_ids() { return args.bias; }

uvec2 short_offset(uint which, uvec2 index) {
  uvec2 strides = which == MATRIX_A   ? uvec2(args.beta.x, args.bias.x)
                  : which == MATRIX_B ? args.c
                                      : uvec2(args.beta.y, args.bias.y);
  if (IS_ROUTED) {
    if (which == ARRAY_IDS) strides = uvec2(4u, 4u * (args.alpha.y >> 16));
    if (which == MATRIX_D) index = uvec2(index.y * short_inner_count() + index.x, 0u);
  } else if (which <= MATRIX_B) {
    index /= (uvec2(args.alpha.y, args.alpha.y >> 8) >> (16u * which)) & 0xffu;
  }
  return advance(advance(uvec2(0u), index.x, strides.x), index.y, strides.y);
}
