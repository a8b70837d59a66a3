// Turns the times of rows that took turns into speedups, always between two times that count the same things.
#pragma once

#include <vector>

#include "bench/report/report.h"

namespace anygemm::bench {

// Fills in the speedups of anygemm's rows: over each peer, and of a stricter level over the fastest row of
// the level `run`.
//
// A ggml backend's time includes its work on the host, so it is compared with the plugin's time at the same
// level. Where the plugin cannot run what the row ran, the row's own time to record is added to it instead.
void add_speedups(std::vector<ResultRow>& rows);

// Returns the plugin's row at the level of a row of anygemm's, or null if there is none.
const ResultRow* plugin_row_for(const ResultRow& own, const std::vector<ResultRow>& rows);

}  // namespace anygemm::bench
