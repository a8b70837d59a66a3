// A team's reductions of floats. They go through shared memory, since the baseline has no subgroup
// arithmetic, and must be reached by the whole workgroup.
#include "team_rows.glsl"

const uint LEADERS = LESSER(TEAM, 16u);

shared float members_values[THREADS], leaders_values[THREADS];

float combined(float x, float y, bool is_maximum) { return is_maximum ? max(x, y) : x + y; }

float team_reduce(float value, bool is_maximum) {
  members_values[THREAD] = value;
  barrier();
  if (MEMBER < LEADERS) {
    UNROLLED(i, TEAM / LEADERS - 1u)
      value = combined(value, members_values[THREAD + (i + 1u) * LEADERS], is_maximum);
    leaders_values[THREAD] = value;
  }
  barrier();
  uint first = THREAD - MEMBER;
  value = leaders_values[first];
  UNROLLED(i, LEADERS - 1u) value = combined(value, leaders_values[first + i + 1u], is_maximum);
  return value;
}

float team_sum(float value) { return team_reduce(value, false); }
float team_maximum(float value) { return team_reduce(value, true); }
