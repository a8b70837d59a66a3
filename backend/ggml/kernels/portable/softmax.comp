#version 460
// softmax.comp, by the portable definition. It has no flags.
#extension GL_GOOGLE_include_directive : require
#include "../parts/prelude.glsl"

#include "../interfaces/softmax.h"
#include "../parts/runs.glsl"
#include "../parts/team_rows.glsl"

Address source_row, mask_row;
float slope;

// The mask hides even a score that is not a number.
float score_at(uint column) {
  vec4 score = pinned_product(vec4(load_float(source_row, column)), vec4(scale));
  if (HAS_MASK == 0u) return score.x;
  vec4 added = load_run(run_address(mask_row, column, MASK_TYPE, 1u), MASK_TYPE, 1u).xxxx;
  bool is_hidden =
      floatBitsToUint(added.x) - floatBitsToUint(LOWEST) - 1u < 0xff800000u - floatBitsToUint(LOWEST);
  return is_hidden ? uintBitsToFloat(0xff800000u) : pinned_sum(score, pinned_product(added, vec4(slope))).x;
}

#include "../parts/portable_softmax.glsl"

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), extent.y, extent.z);
    source_row = row_address(source, at);
    mask_row = row_address(mask, uvec3(at.x, wrapped(at.y, mask_extent2), wrapped(at.z, mask_extent3)));
    slope = floatBitsToInt(max_bias) > 0 ? pinned_slope(max_bias, at.y, extent.z) : 1.0;
    Softmax softmax =
        softmax_of_row(extent.x, sinks != ABSENT ? load_float(sinks, at.y) : uintBitsToFloat(HIDDEN_BITS));
    Address to = row_address(target, at);
    for (uint column = MEMBER; is_real && column < extent.x; column += TEAM)
      store_float(to, column, probability_of(softmax, score_at(column)));
  }
  leave_mark(work.marks);
}
