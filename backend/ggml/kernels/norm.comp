#version 460
// Normalises rows, and perhaps multiplies them by one row of weights and combines them with another tensor.
// Or reduces each row to a number.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/norm.h"
#include "parts/activations.glsl"
#include "parts/runs.glsl"
#include "parts/team.glsl"

// Runs that an invocation loads before it waits for any.
const uint IN_FLIGHT = 4u;

vec4 run_of(Address row, uint run) {
  return load_run(run_address(row, min(run, extent.x - 1u), TYPE_F32, WIDTH), TYPE_F32, WIDTH);
}

float row_sum(Address row, float origin, bool is_squared) {
  vec4 accumulators = vec4(0.0);
  for (uint first = MEMBER; first < extent.x; first += IN_FLIGHT * TEAM) {
    UNROLLED(i, IN_FLIGHT) {
      vec4 x = run_of(row, first + i * TEAM) - origin;
      accumulators += first + i * TEAM < extent.x ? (is_squared ? x * x : x) : vec4(0.0);
    }
  }
  return team_sum(WIDTH == 4u ? accumulators.x + accumulators.y + accumulators.z + accumulators.w
                              : accumulators.x);
}

// Its column, which f32 holds exactly.
float last_maximum(Address row) {
  float peak = load_float(row, 0u), place = 0.0;
  for (uint column = MEMBER; column < extent.x; column += TEAM) {
    float x = load_float(row, column);
    if (x >= peak || isnan(peak)) peak = x, place = float(column);
  }
  return team_maximum(peak == team_maximum(peak) ? place : 0.0);
}

void write_row(Address from, Address other, Address to, float mean, float scale) {
  for (uint first = MEMBER; first < extent.x; first += IN_FLIGHT * TEAM) {
    vec4 values[IN_FLIGHT];
    UNROLLED(i, IN_FLIGHT) {
      values[i] = (run_of(from, first + i * TEAM) - mean) * scale;
      if (IS_WEIGHTED != 0u) values[i] *= run_of(weights, first + i * TEAM);
      if (EPILOGUE == ADD_OPERAND) values[i] += run_of(other, first + i * TEAM);
      if (EPILOGUE == GATE_BY_SILU) values[i] *= silu(run_of(other, first + i * TEAM));
    }
    UNROLLED(i, IN_FLIGHT) {
      uint run = first + i * TEAM;
      if (run < extent.x) store_run(run_address(to, run, TYPE_F32, WIDTH), values[i], TYPE_F32, WIDTH);
    }
  }
}

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), extent.y, extent.z);
    Address from = row_address(source, at), to = row_address(target, at);
    float count = float(extent.x * WIDTH), sum = 0.0;
    if (KIND == STANDARDISE || KIND == SUM || KIND == MEAN) sum = row_sum(from, 0.0, false);
    if (KIND >= SUM) {
      float result = KIND == MEAN ? sum / count : sum;
      if (KIND == LAST_MAXIMUM) result = intBitsToFloat(int(last_maximum(from)));
      if (is_real && MEMBER == 0u) store_float(to, 0u, result);
    } else {
      float squares = row_sum(from, sum / count, true);
      float scale =
          KIND == UNIT_LENGTH ? 1.0 / max(sqrt(squares), epsilon) : inversesqrt(squares / count + epsilon);
      if (is_real) write_row(from, row_address(operand, at), to, sum / count, scale * factor);
    }
  }
  leave_mark(work.marks);
}
