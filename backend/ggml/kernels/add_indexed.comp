#version 460
// Adds to each row the row of a table that its id names. An id out of range adds nothing.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/add_indexed.h"
#include "parts/arithmetic.glsl"
#include "parts/runs.glsl"

vec4 run_of(Address row, uint run) {
  return load_run(run_address(row, run, TYPE_F32, WIDTH), TYPE_F32, WIDTH);
}

void add_run(uint run) {
  uvec4 at = coordinates(run, extent);
  uint id = Words(row_address(ids, uvec3(at.yz, 0u))).at[0];
  vec4 sum = run_of(row_address(source, at.yzw), at.x);
  if (id < table_rows) sum = sum_of(sum, run_of(row_address(table, uvec3(id, 0u, 0u)), at.x));
  store_run(run_address(row_address(target, at.yzw), at.x, TYPE_F32, WIDTH), as_stored(sum), TYPE_F32, WIDTH);
}

MAIN_OVER_ELEMENTS(run_count, add_run)
