// Exact reductions over a team, which is TEAM neighbouring invocations. The includer defines TEAM, a power of
// two up to 1,024. The whole workgroup must reach each call. Compilers turn a subgroup's atomics on one word
// into a reduction and a single atomic.
shared uint team_words[3u * GREATER(THREADS / TEAM, 1u)];
#define TEAM_WORD(i) team_words[(TEAM == THREADS ? 0u : 3u * (THREAD / TEAM)) + (i)]

void clear_team_words() {
  barrier();
  if (THREAD % TEAM == 0u) TEAM_WORD(0u) = TEAM_WORD(1u) = TEAM_WORD(2u) = 0u;
  barrier();
}

uint team_largest(uint own) {
  clear_team_words();
  atomicMax(TEAM_WORD(0u), own);
  barrier();
  return TEAM_WORD(0u);
}

// The low word is added in halves, which need no carry.
uvec2 team_total(uvec2 own) {
  clear_team_words();
  atomicAdd(TEAM_WORD(0u), own.x & 0xffffu);
  atomicAdd(TEAM_WORD(1u), own.x >> 16);
  atomicAdd(TEAM_WORD(2u), own.y);
  barrier();
  return wide_sum(uvec2(TEAM_WORD(0u), TEAM_WORD(2u)), wide_of(int(TEAM_WORD(1u)), 16));
}
