#include "host/tools/common/markup.h"
#include "host/tools/conform/report/report.h"

// The results as JUnit XML, which CI systems display.

namespace anygemm::host {

using namespace conform;

namespace {

struct Totals {
  uint64_t tests = 0;
  uint64_t failures = 0;
  uint64_t errors = 0;
  uint64_t skipped = 0;
  double seconds = 0;
};

std::string attribute(const std::string& name, std::string_view value) {
  return " " + name + "=\"" + escaped(value) + "\"";
}

std::string attributes(const Totals& totals) {
  return attribute("tests", std::to_string(totals.tests)) +
         attribute("failures", std::to_string(totals.failures)) +
         attribute("errors", std::to_string(totals.errors)) +
         attribute("skipped", std::to_string(totals.skipped)) +
         attribute("time", std::to_string(totals.seconds));
}

// A wrong result is a failure. A crash, a hang and a lost device are errors.
std::string test_case(const CaseResult& result, const std::string& suite, Totals& totals) {
  ++totals.tests;
  std::string xml = "    <testcase" + attribute("classname", suite + "." + result.group) +
                    attribute("name", result.id) + attribute("time", std::to_string(result.seconds));
  if (result.outcome == Outcome::passed) return xml + "/>\n";
  if (!is_failure(result.outcome)) {
    ++totals.skipped;
    const std::string reason =
        result.outcome == Outcome::skipped ? result.message : "the run ended before it";
    return xml + "><skipped" + attribute("message", reason) + "/></testcase>\n";
  }
  const bool is_wrong = result.outcome == Outcome::failed;
  ++(is_wrong ? totals.failures : totals.errors);
  const std::string element = is_wrong ? "failure" : "error";
  return xml + "><" + element + attribute("type", name_of(result.outcome)) +
         attribute("message", result.message.substr(0, result.message.find('\n'))) + ">" +
         escaped(result.message + (result.reproduce.empty() ? "" : "\n" + result.reproduce)) + "</" +
         element + "></testcase>\n";
}

std::string test_suite(const Column& column, Totals& all) {
  const DeviceReport& results = *column.results;
  const std::string suite = "device" + std::to_string(results.device.index);
  Totals totals{.seconds = results.seconds};
  std::string cases;
  for (const CaseResult& result : results.cases) cases += test_case(result, suite, totals);
  // Otherwise a run in which nothing executed would look green.
  if (!results.fault.empty())
    cases += test_case({.id = "run", .group = "run", .outcome = Outcome::failed, .message = results.fault},
                       suite, totals);
  all = {all.tests + totals.tests, all.failures + totals.failures, all.errors + totals.errors,
         all.skipped + totals.skipped, all.seconds + totals.seconds};
  return "  <testsuite" + attribute("name", column.title()) + attributes(totals) + ">\n" + cases +
         "  </testsuite>\n";
}

}  // namespace

std::string conform_junit(const Comparison& comparison) {
  Totals totals;
  std::string suites;
  for (const Column& column : comparison.columns) suites += test_suite(column, totals);
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"anygemm conform\"" +
         attributes(totals) + ">\n" + suites + "</testsuites>\n";
}

}  // namespace anygemm::host
