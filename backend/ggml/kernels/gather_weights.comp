#version 460
// Dequantizes rows, perhaps those that indices give, a sub-block for each invocation. It is compiled for each
// of ggml's weight formats, with the decoder of the library's GEMMs. An index out of range gathers zeros.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/move_rows.h"
#include "parts/indices.glsl"
#include "parts/runs.glsl"

const bool CONVERTS_BYTES = false;
#include "formats/dequantize/sub_block.glsl"

void gather_sub_block(uint run) {
  uint column = take(run, extent.x), k = extent.x * SUB_BLOCK_LENGTH;
  uvec3 to = row_coordinates(run, extent.y, extent.z), from = to;
  bool is_in_range = true;
  if (ORDER == GATHER) is_in_range = read_index(to, from.x);
  if (!is_in_range) from.x = 0u;
  Source row = Source(Matrix(row_address(source, from), uvec2(0u)), 0u, 1u, 0u, k, k, ABSENT, ABSENT);
  SubBlock sub_block = read_sub_block(row, 0u, column);
  UNROLLED(quad, 8u) {
    store_run(run_address(row_address(target, to), 8u * column + quad, TARGET_TYPE, 4u),
              is_in_range ? dequantize_quad(sub_block, quad) : vec4(0.0), TARGET_TYPE, 4u);
  }
}

void main() {
  prepare_format();
  FOR_EACH_ITEM(item) {
    uint run = item * THREADS + THREAD;
    if (run < run_count) gather_sub_block(run);
  }
  leave_mark(work.marks);
}
