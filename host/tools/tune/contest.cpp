#include "host/tools/tune/contest.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace anygemm::host::tune {

Progress progress_of(std::span<const Contest> contests, double seconds, uint64_t candidates) {
  Progress now{.seconds = seconds, .candidates = candidates};
  double logarithms = 0;
  double weights = 0;
  for (const Contest& contest : contests) {
    if (contest.is_obsolete()) continue;
    ++now.shapes;
    // A need that has not been timed has gained nothing.
    weights += contest.share.value_or(contest.result.kernel.empty() ? 0 : 1);
    if (contest.result.kernel.empty()) continue;
    ++now.shapes_timed;
    logarithms +=
        contest.share.value_or(1) * std::log(contest.result.untuned_seconds / contest.result.seconds);
  }
  if (weights != 0) now.speedup = std::exp(logarithms / weights);
  return now;
}

std::vector<ShapeResult> results_of(std::span<const Contest> contests) {
  std::vector<ShapeResult> results;
  for (const Contest& contest : contests) {
    if (contest.is_obsolete()) continue;
    ShapeResult& shape = results.emplace_back(contest.result);
    shape.share = contest.share.value_or(0);
    if (shape.skipped.empty() && shape.kernel.empty()) shape.skipped = "the search ended before its turn";
  }
  std::ranges::stable_sort(results, std::greater(), &ShapeResult::share);
  return results;
}

}  // namespace anygemm::host::tune
