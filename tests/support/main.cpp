// The tests' entry point, which also reports the tests that were skipped.
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "tests/support/device_ledger.h"

namespace {

namespace ledger = anygemm::test::ledger;

class LedgerListener : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;

  void testCasePartialStarting(const Catch::TestCaseInfo& test, uint64_t /*part*/) override {
    ledger::begin_test(test.name);
  }
  void testCasePartialEnded(const Catch::TestCaseStats& /*stats*/, uint64_t /*part*/) override {
    ledger::end_test();
  }
  void assertionEnded(const Catch::AssertionStats& stats) override {
    if (stats.assertionResult.getResultType() == Catch::ResultWas::ExplicitSkip) ledger::note_skip();
  }
};

void print(const char* heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  std::cerr << heading << ": " << lines.size() << '\n';
  for (const std::string& line : lines) std::cerr << "  " << line << '\n';
}

}  // namespace

CATCH_REGISTER_LISTENER(LedgerListener)

int main(int argc, char** argv) {
  const int status = Catch::Session().run(argc, argv);
  ledger::close_device();
  print("Skipped", ledger::skips());
  print("Validation errors and unexplained skips", ledger::faults());
  return status == 0 && !ledger::faults().empty() ? 1 : status;
}
