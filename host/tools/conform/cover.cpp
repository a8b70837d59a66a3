#include "host/tools/conform/cover.h"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <unordered_set>

#include "host/core/files.h"

namespace anygemm::host::conform {
namespace {

// By cost, and then in an order that follows no kernel, type or layout, so that the pairings vary.
std::vector<Check*> in_order(std::span<Check> suite, bool cheapest_first) {
  std::vector<std::tuple<uint64_t, uint64_t, Check*>> keyed;
  for (Check& check : suite) {
    // The hash's high bits hardly depend on the end of an id.
    const uint64_t hash = checksum(std::as_bytes(std::span(check.id))) * 0x9E3779B97F4A7C15;
    keyed.emplace_back(cheapest_first ? check.cost : 0, hash, &check);
  }
  std::ranges::sort(keyed);
  std::vector<Check*> checks;
  checks.reserve(keyed.size());
  for (const auto& entry : keyed) checks.push_back(std::get<Check*>(entry));
  return checks;
}

void cover(std::span<Check> suite, Level level, std::vector<std::string> Check::*traits) {
  std::unordered_set<std::string_view> met;
  size_t most_traits = 0;
  for (const Check& check : suite) {
    most_traits = std::max(most_traits, (check.*traits).size());
    if (check.level <= level && check.skip.empty())
      met.insert((check.*traits).begin(), (check.*traits).end());
  }
  const std::vector<Check*> checks = in_order(suite, level == Level::quick);
  for (const bool takes_skipped : {false, true}) {
    for (size_t wanted = most_traits; wanted != 0; --wanted) {
      for (Check* check : checks) {
        if (check->skip.empty() == takes_skipped) continue;
        const auto is_new = [&](const std::string& trait) { return !met.contains(trait); };
        if (static_cast<size_t>(std::ranges::count_if(check->*traits, is_new)) < wanted) continue;
        check->level = std::min(check->level, level);
        met.insert((check->*traits).begin(), (check->*traits).end());
      }
    }
  }
}

}  // namespace

void cover_traits(std::span<Check> suite) {
  cover(suite, Level::quick, &Check::quick_traits);
  cover(suite, Level::standard, &Check::standard_traits);
}

}  // namespace anygemm::host::conform
