#include "tests/support/device_ledger.h"

#include <catch2/catch_test_macros.hpp>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace anygemm::test::ledger {
namespace {

struct Ledger {
  std::mutex mutex;
  std::string test;  // Empty between tests.
  std::thread::id main_thread;
  std::optional<std::string> announced_skip;
  std::vector<std::string> faults;
  std::vector<std::string> skips;
};

Ledger& the_ledger() {
  static Ledger ledger;
  return ledger;
}

}  // namespace

void begin_test(const std::string& name) {
  Ledger& ledger = the_ledger();
  const std::scoped_lock lock(ledger.mutex);
  ledger.test = name;
  ledger.main_thread = std::this_thread::get_id();
}

void end_test() { begin_test({}); }

void report_fault(std::string_view message) {
  Ledger& ledger = the_ledger();
  std::unique_lock lock(ledger.mutex);
  ledger.faults.push_back((ledger.test.empty() ? "outside any test" : ledger.test) + ": " +
                          std::string(message));
  if (ledger.test.empty() || ledger.main_thread != std::this_thread::get_id()) return;
  lock.unlock();
  FAIL_CHECK(message);
}

std::vector<std::string> faults() {
  const std::scoped_lock lock(the_ledger().mutex);
  return the_ledger().faults;
}

void announce_skip(const std::string& feature) {
  const std::scoped_lock lock(the_ledger().mutex);
  the_ledger().announced_skip = feature;
}

void note_skip() {
  Ledger& ledger = the_ledger();
  const std::scoped_lock lock(ledger.mutex);
  if (const auto feature = std::exchange(ledger.announced_skip, std::nullopt)) {
    ledger.skips.push_back(ledger.test + ": needs " + *feature);
  } else {
    ledger.faults.push_back(ledger.test + ": was skipped without naming a feature; use test::require");
  }
}

std::vector<std::string> skips() {
  const std::scoped_lock lock(the_ledger().mutex);
  return the_ledger().skips;
}

}  // namespace anygemm::test::ledger
