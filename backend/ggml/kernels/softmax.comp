#version 460
// The softmax of scale * source + mask, along rows. A sink is a score that takes its share and is dropped.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/softmax.h"
#include "parts/runs.glsl"
#include "parts/team.glsl"

Address source_row, mask_row;
float slope;

// What ALiBi multiplies a head's mask by; 1 where max_bias is 0.
float mask_slope(uint head, uint heads) {
  if (max_bias <= 0.0) return 1.0;
  uint whole = 1u << findMSB(heads);
  float steps = head < whole ? float(head + 1u) : float(head - whole) + 0.5;
  return exp2(-max_bias * steps / float(whole));
}

// A score under a mask, which hides even a score that is not a number.
float masked(float score, float added) { return added < LOWEST ? LOWEST : score + slope * added; }

float weight_of(float score, float peak) { return score == LOWEST ? 0.0 : exp(score - peak); }

float score_at(uint column) {
  float score = scale * load_float(source_row, column);
  // By its bits: max() would turn NaN into a masked score, and NVIDIA's compiler makes a comparison into
  // max().
  uint bits = floatBitsToUint(score);
  if (bits > floatBitsToUint(LOWEST) && bits <= 0xff800000u) score = LOWEST;
  if (HAS_MASK == 0u) return score;
  return masked(score, load_run(run_address(mask_row, column, MASK_TYPE, 1u), MASK_TYPE, 1u).x);
}

Address flags_of(uvec3 at) {
  uvec2 sharers = halves_of(flag_sharers);
  return advance(flags, at.z / sharers.y * (extent.z / sharers.x) + at.y / sharers.x, 4u * extent.x);
}

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), extent.y, extent.z);
    source_row = row_address(source, at);
    mask_row = row_address(mask, uvec3(at.x, wrapped(at.y, mask_extent2), wrapped(at.z, mask_extent3)));
    slope = mask_slope(at.y, extent.z);
    float sink = LOWEST;
    if (sinks != ABSENT) sink = load_float(sinks, at.y);

    float peak = sink, sum = 0.0;
    for (uint column = MEMBER; column < extent.x; column += TEAM) peak = max(peak, score_at(column));
    peak = team_maximum(peak);
    Words flag_row = Words(HAS_FLAGS != 0u ? flags_of(at) : ABSENT);
    bool sees_flag = false;
    for (uint column = MEMBER; column < extent.x; column += TEAM) {
      uint flag = HAS_FLAGS != 0u ? flag_row.at[column] : 0u;
      float score = score_at(column);
      sum += weight_of(score, peak);
      if (flag != 0u && score != LOWEST) sees_flag = true;
    }
    sum = team_sum(sees_flag ? NOT_A_NUMBER : sum) + weight_of(sink, peak);

    Words result = Words(row_address(target, at));
    for (uint column = MEMBER; is_real && column < extent.x; column += TEAM)
      result.at[column] = floatBitsToUint(weight_of(score_at(column), peak) / sum);
  }
  leave_mark(work.marks);
}
