#version 460
// A matrix product whose k runs over tokens or cells, and so over other sequences too. Its sums do not depend
// on the order of their terms, and a zero in b gives no term, even beside a value that is not finite. A team
// takes each element of the result.
#extension GL_GOOGLE_include_directive : require
#include "../parts/prelude.glsl"

#include "../interfaces/token_product.h"
#include "../parts/runs.glsl"
#include "../parts/team_rows.glsl"
#include "pinned/team.glsl"

Address a_row, b_row;

vec4 terms_from(uint first) {
  vec4 x, y;
  UNROLLED(i, 4u) {
    uint place = min(first + i * TEAM, k - 1u);
    x[i] = load_run(advance(a_row, place * a_stride), A_TYPE, 1u).x;
    y[i] = load_run(advance(b_row, place * b_stride), B_TYPE, 1u).x;
    if (first + i * TEAM >= k) y[i] = 0.0;
  }
  return pinned_product(where(equal(magnitudes_of(y), uvec4(0u)), y, x), y);
}

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uint index = team_row(item, count, is_real);
    uvec4 at = coordinates(index, extent);
    a_row = row_address(a, uvec3(at.x, at.zw / sharers));
    b_row = row_address(b, at.yzw);
    uint amax = 0u;
    for (uint first = MEMBER; first < k; first += 4u * TEAM) amax = largest_of(amax, terms_from(first));
    amax = team_largest(amax);
    uvec2 sum = uvec2(0u);
    for (uint first = MEMBER; first < k; first += 4u * TEAM) sum = add_terms(sum, terms_from(first), amax);
    sum = team_total(sum);
    if (is_real && MEMBER == 0u) store_float(target, index, canonical(total_of(sum, amax)));
  }
  leave_mark(work.marks);
}
