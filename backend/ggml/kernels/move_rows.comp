#version 460
// Copies rows and converts them, perhaps from or to the places that indices give. An index out of range
// gathers zeros, and scatters nothing.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/move_rows.h"
#include "parts/blocks.glsl"
#include "parts/indices.glsl"
#include "parts/quantize.glsl"

void move_run(uint run) {
  uint column = take(run, extent.x);
  uvec3 from = row_coordinates(run, extent.y, extent.z), to = from;
  bool is_in_range = true;
  if (ORDER != IN_ORDER) {
    uint row;
    is_in_range = read_index(from, row);
    if (ORDER == GATHER) from.x = is_in_range ? row : 0u;
    if (ORDER == SCATTER) to.x = row;
  }
  if (ORDER == SCATTER && !is_in_range) return;

  Address source_row = row_address(source, from), target_row = row_address(target, to);
  if (IS_QUANTIZED(TARGET_TYPE)) {
    Address first = run_address(source_row, column, SOURCE_TYPE, WIDTH);
#ifndef PORTABLE
    if (WIDTH > SUB_BLOCK_LENGTH) {
      store_long_block(target_row, column, first);
      return;
    }
#endif
    float values[SUB_BLOCK_LENGTH];
    if (SOURCE_TYPE != TYPE_F32 || first.x % 16u == 0u) {
      UNROLLED(quad, SUB_BLOCK_LENGTH / 4u) {
        vec4 four = load_quad(first, quad, SOURCE_TYPE);
        UNROLLED(i, 4u) values[4u * quad + i] = four[i];
      }
    } else {
      UNROLLED(i, SUB_BLOCK_LENGTH) values[i] = load_float(first, i);
    }
    store_block(target_row, column, values);
    return;
  }
  vec4 values;
  if (WIDTH == 4u) {
    values = load_quad(source_row, column, SOURCE_TYPE);
  } else {
    values = load_run(run_address(source_row, column, SOURCE_TYPE, 1u), SOURCE_TYPE, 1u);
  }
  store_run(run_address(target_row, column, TARGET_TYPE, WIDTH), is_in_range ? values : vec4(0.0),
            TARGET_TYPE, WIDTH);
}

void main() {
  prepare_to_load(SOURCE_TYPE);
  FOR_EACH_ITEM(item) {
    uint run = item * THREADS + THREAD;
    if (run < run_count) move_run(run);
  }
  leave_mark(work.marks);
}
