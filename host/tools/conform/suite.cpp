#include "host/tools/conform/suite.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "host/core/hash.h"
#include "host/core/text.h"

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

// Every kernel in every type and layout is thousands of pipelines. This brings a few checks down to a level,
// such that each of that level's traits is met at least once. Skipped checks come in only for traits that no
// other has, so that the report says why those are missing.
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

std::vector<Check> all_checks(const DeviceFacts& facts) {
  std::vector<Check> suite;
  add_arithmetic_checks(suite, facts);
  add_kernel_checks(suite, facts);
  // The rest go from the slowest to compile to the fastest, so that the workers finish together.
  add_portable_checks(suite, facts);
  add_portable_operation_checks(suite, facts);
  add_attention_order_checks(suite, facts);
  add_attention_checks(suite, facts);
  add_fusion_checks(suite, facts);
  add_gemv_checks(suite, facts);
  add_fault_checks(suite, facts);
  add_operation_checks(suite, facts);
  return suite;
}

std::vector<Check> make_suite(const DeviceFacts& facts) {
  std::vector<Check> suite = all_checks(facts);
  cover(suite, Level::quick, &Check::quick_traits);
  cover(suite, Level::standard, &Check::standard_traits);
  return suite;
}

bool matches(std::string_view pattern, std::string_view id) {
  const std::string words = ascii_lower_case(std::string(pattern));
  const std::string text = ascii_lower_case(std::string(id));
  size_t place = 0;
  for (const std::string_view word : parts_of(words, "*")) {
    place = text.find(word, place);
    if (place == std::string::npos) return false;
    place += word.size();
  }
  return true;
}

}  // namespace anygemm::host::conform
