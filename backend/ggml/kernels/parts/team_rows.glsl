// A team is the neighbouring invocations that share a row. The kernel declares the constant TEAM, which is a
// team's size and a power of two.
#define MEMBER (THREAD % TEAM)

// A team past the last row works on that one too, to reach the barriers, and stores nothing.
uint team_row(uint item, uint rows, out bool is_real) {
  uint row = item * (THREADS / TEAM) + THREAD / TEAM;
  is_real = row < rows;
  return min(row, rows - 1u);
}
