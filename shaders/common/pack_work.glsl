// The work of the kernels that pack and unpack an operand. An item is TILE_M rows by TILE_K of one batch.

// Laid out as PackWord in host/plan/shader_interface.h.
layout(push_constant) uniform Arguments {
  Address plain, packed, marks;
  uvec2 plain_pitch, inner_stride, outer_stride;
  uvec2 packed_pitch, packed_stride;
  uint rows, depth, padded_depth, inner_count;
  uint first_item, item_count;
  Address scales, zeros;
}
args;

struct PackWork {
  Source plain;
  Matrix packed;
  uint batch;
};

PackWork locate_pack_work(uint item, bool k_major) {
  uvec2 blocks = uvec2(DIVIDE_UP(args.rows, TILE_M), DIVIDE_UP(args.padded_depth, TILE_K));
  uint index = args.first_item + item, batch = index / (blocks.x * blocks.y);
  index -= batch * blocks.x * blocks.y;
  // Neighbouring items read neighbouring memory.
  uvec2 block = k_major ? uvec2(index / blocks.y, index % blocks.y) : uvec2(index % blocks.x, index / blocks.x);
  Address plain = advance(advance(args.plain, batch % args.inner_count, args.inner_stride), batch / args.inner_count, args.outer_stride);
  uint first_k = block.y * TILE_K;
  return PackWork(Source(Matrix(plain, args.plain_pitch), block.x * TILE_M, args.rows, first_k, max(args.depth, first_k), args.scales, args.zeros),
                  Matrix(advance(args.packed, batch, args.packed_stride), args.packed_pitch), batch);
}
