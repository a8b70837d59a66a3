#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/tools/tune/search.h"
#include "host/tools/tune/subject.h"

// The state of one shape in a search, and the totals over all.
namespace anygemm::host::tune {

struct Contest {
  Subject subject;
  ShapeResult result;
  std::optional<double> share{};  // Of a need.

  [[nodiscard]] bool is_obsolete() const { return share == 0; }
  [[nodiscard]] bool is_new() const { return result.skipped.empty() && result.kernel.empty(); }
};

Progress progress_of(std::span<const Contest> contests, double seconds, uint64_t candidates);
// Needs come by their shares, and other shapes in their order.
std::vector<ShapeResult> results_of(std::span<const Contest> contests);

}  // namespace anygemm::host::tune
