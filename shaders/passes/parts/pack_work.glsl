// The push constants and work items of the passes that pack, unpack and quantize operands. An item is TILE_M
// rows by TILE_K of one batch.

// Laid out as PackWord and PackSideWord in host/ops/gemm/shader_interface.h.
struct PackSide {
  Address plain, packed;
  uvec2 stride, inner_stride, outer_stride;  // Of the plain operand.
  uint rows, inner_count;
};

layout(push_constant) uniform Arguments {
  Address marks;
  uint k, first_item, item_count;
  uint first_b_item;
  PackSide side;
#ifdef PACKS_BOTH_SIDES
  PackSide b_side;
#else
  uvec2 packed_stride, packed_matrix_stride;
  Address scales, zeros;
#endif
}
args;

uint pass_items() { return args.item_count; }

struct PackWork {
  Source plain;
  uint batch;
};

// Items cover `padded_k`, which is no less than the operand's own K.
PackWork locate_pack_work(PackSide side, uint index, uint padded_k, bool k_major) {
  uvec2 blocks = uvec2(DIVIDE_UP(side.rows, TILE_M), DIVIDE_UP(padded_k, TILE_K));
  uint batch = index / (blocks.x * blocks.y);
  index -= batch * blocks.x * blocks.y;
  // Neighbouring items read neighbouring memory.
  uvec2 block =
      k_major ? uvec2(index / blocks.y, index % blocks.y) : uvec2(index % blocks.x, index / blocks.x);
  Address plain = advance(advance(side.plain, batch % side.inner_count, side.inner_stride),
                          batch / side.inner_count, side.outer_stride);
  uint first_k = block.y * TILE_K;
  return PackWork(Source(Matrix(plain, side.stride), block.x * TILE_M, side.rows, first_k,
                         max(args.k, first_k), args.k, uvec2(0u), uvec2(0u)),
                  batch);
}

#ifndef PACKS_BOTH_SIDES
PackWork locate_pack_work(uint item, bool k_major) {
  return locate_pack_work(args.side, args.first_item + item, args.k, k_major);
}

Address packed_line(PackWork work, uint line) {
  return advance(advance(args.side.packed, work.batch, args.packed_matrix_stride), line, args.packed_stride);
}
#endif
