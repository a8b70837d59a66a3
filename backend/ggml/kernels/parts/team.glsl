// A team is the neighbouring invocations that share a row. Its reductions go through shared memory, since the
// baseline has no subgroup arithmetic, and must be reached by the whole workgroup. The kernel declares the
// constant TEAM, which is a team's size and a power of two.
const uint TEAMS = THREADS / TEAM;
const uint LEADERS = LESSER(TEAM, 16u);
#define MEMBER (THREAD % TEAM)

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

// A team past the last row works on that one too, to reach the barriers, and stores nothing.
uint team_row(uint item, uint rows, out bool is_real) {
  uint row = item * TEAMS + THREAD / TEAM;
  is_real = row < rows;
  return min(row, rows - 1u);
}
