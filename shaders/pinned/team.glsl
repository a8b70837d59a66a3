// Exact reductions over a team, which is TEAM neighbouring invocations. The includer defines TEAM, a power of
// two. The whole workgroup must reach each call.
const uint LEADING = LESSER(TEAM, TEAM > 64u ? 16u : 8u);
shared uvec2 member_words[THREADS], leader_words[GREATER(THREADS / TEAM, 1u) * LEADING];

uvec2 joined(uvec2 x, uvec2 y, bool is_maximum) { return is_maximum ? max(x, y) : wide_sum(x, y); }

uvec2 over_team(uvec2 own, bool is_maximum) {
  member_words[THREAD] = own;
  barrier();
  if (THREAD % TEAM < LEADING) {
    UNROLLED(i, TEAM / LEADING - 1u) own = joined(own, member_words[THREAD + (i + 1u) * LEADING], is_maximum);
    leader_words[THREAD / TEAM * LEADING + THREAD % TEAM] = own;
  }
  barrier();
  uvec2 all = uvec2(0u);
  UNROLLED(i, LEADING) all = joined(all, leader_words[THREAD / TEAM * LEADING + i], is_maximum);
  return all;
}

uint team_largest(uint own) { return over_team(uvec2(own, 0u), true).x; }
uvec2 team_total(uvec2 own) { return over_team(own, false); }
