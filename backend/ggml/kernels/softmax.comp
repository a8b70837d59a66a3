#version 460
// The softmax of scale * source + mask, along rows. A sink is a score that takes its share and is dropped.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "parts/mask.glsl"
#include "parts/runs.glsl"
#include "parts/team.glsl"

layout(constant_id = 2) const uint HAS_MASK = 0u;
layout(constant_id = 3) const uint MASK_TYPE = TYPE_F32;

layout(push_constant) uniform Arguments {
  Work work;
  uvec3 extent;
  uint row_count;
  Address sinks;
  Rows source, target, mask;
  uint mask_extent2, mask_extent3;
  float scale, max_bias;
};

Address source_row, mask_row;
float slope;

float score_at(uint column) {
  float score = max(scale * load_float(source_row, column), LOWEST);
  if (HAS_MASK == 0u) return score;
  return masked(score, load_run(run_address(mask_row, column, MASK_TYPE, 1u), MASK_TYPE, 1u).x, slope);
}

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), extent.y, extent.z);
    source_row = row_address(source, at);
    mask_row = row_address(mask, uvec3(at.x, wrapped(at.y, mask_extent2), wrapped(at.z, mask_extent3)));
    slope = mask_slope(at.y, extent.z, max_bias);
    float sink = LOWEST;
    if (sinks != ABSENT) sink = load_float(sinks, at.y);

    float peak = sink, sum = 0.0;
    for (uint column = MEMBER; column < extent.x; column += TEAM) peak = max(peak, score_at(column));
    peak = team_maximum(peak);
    for (uint column = MEMBER; column < extent.x; column += TEAM) sum += weight_of(score_at(column), peak);
    sum = team_sum(sum) + weight_of(sink, peak);

    Words result = Words(row_address(target, at));
    for (uint column = MEMBER; is_real && column < extent.x; column += TEAM)
      result.at[column] = floatBitsToUint(weight_of(score_at(column), peak) / sum);
  }
  leave_mark(work.marks);
}
