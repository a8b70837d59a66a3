#include <algorithm>
#include <cstdio>

#include "host/tools/common/json_fields.h"
#include "host/tools/conform/report/report.h"
#include "host/tools/conform/report/speed.h"
#include "host/tools/conform/results_json.h"

// The results, a comparison or the list of cases on standard output, as text or as JSON.

namespace anygemm::host {

using namespace conform;

namespace {

using std::to_string;

// Indents every line. A report may come from anyone, so its control characters must not reach the terminal.
void print_line(std::string_view text, size_t indent = 0) {
  std::string line(indent, ' ');
  for (const char letter : text) {
    if (letter == '\n') {
      line += "\n" + std::string(indent, ' ');
    } else {
      line += static_cast<unsigned char>(letter) < ' ' || letter == '\x7f' ? '?' : letter;
    }
  }
  line.erase(line.find_last_not_of(' ') + 1);
  std::puts(line.c_str());
}

std::string padded(std::string text, size_t width) {
  // One long cell must not lengthen every row.
  constexpr size_t kMostWidth = 80;
  text.resize(std::max(text.size(), std::min(width, kMostWidth)), ' ');
  return text + "  ";
}

void print_table(const std::vector<Row<Cell>>& rows) {
  std::vector<size_t> widths(1);
  for (const Row<Cell>& row : rows) {
    widths.resize(std::max(widths.size(), row.values.size() + 1));
    widths[0] = std::max(widths[0], row.name.size());
    for (size_t i = 0; i < row.values.size(); ++i)
      widths[i + 1] = std::max(widths[i + 1], row.values[i].text.size());
  }
  for (const Row<Cell>& row : rows) {
    std::string line = padded(row.name, widths[0]);
    for (size_t i = 0; i < row.values.size(); ++i) line += padded(row.values[i].text, widths[i + 1]);
    if (row.values.empty()) print_line("");
    print_line(line, row.values.empty() ? 0 : 2);
  }
}

void print_failures(const DeviceReport& results, const std::string& heading) {
  if (results.counts().failed != 0) print_line("\n" + heading);
  for (const CaseResult& result : results.cases) {
    if (!is_failure(result.outcome)) continue;
    print_line(result.id + ": " + std::string(name_of(result.outcome)), 2);
    print_line(result.message, 4);
    print_line("To repeat it: " + result.reproduce, 4);
  }
}

void print_speed(const DeviceReport& results, const std::string& heading) {
  if (!results.speed.empty()) print_line("\n" + heading);
  for (const SpeedResult& result : results.speed) {
    print_line(result.id, 2);
    print_line(speed_details(result), 4);
  }
  for (const std::string& note : no_peer_notes(results)) print_line(note, 2);
}

void print_skips(const Comparison& comparison) {
  if (!comparison.skips.empty()) print_line("\nSkipped");
  for (const Row<uint64_t>& row : comparison.skips) {
    std::string counts;
    for (size_t i = 0; i < row.values.size(); ++i) {
      if (row.values[i] == 0) continue;
      counts += (counts.empty() ? "" : ", ") + to_string(row.values[i]);
      if (row.values.size() > 1) counts += " on [" + to_string(i + 1) + "]";
    }
    print_line(row.name + ": " + counts, 2);
  }
}

template <typename Value>
Json rows_json(const std::vector<Row<Value>>& rows) {
  // The names are distinct, and inserting by name would search all the earlier ones.
  Json::object_t members;
  members.reserve(rows.size());
  for (const Row<Value>& row : rows) {
    Json& values = members.emplace_back(row.name, json_of(row.values)).second;
    std::replace(values.begin(), values.end(), Json(""), Json());  // A device that lacks the finding.
  }
  return members;
}

Json comparison_json(const Comparison& comparison) {
  Json devices = Json::array();
  for (size_t i = 0; i < comparison.columns.size(); ++i) {
    const Column& column = comparison.columns[i];
    const DeviceReport& results = *column.results;
    Json failures = Json::array();
    for (const CaseResult& result : results.cases) {
      if (is_failure(result.outcome)) failures.push_back(result.id);
    }
    devices.push_back({{"file", column.file},
                       {"name", results.device.facts.name},
                       {"driver_info", results.device.facts.driver_info},
                       {"subgroup_size", results.device.facts.subgroup_size},
                       {"mask", text_or_null(column.report->mask)},
                       {"level", name_of(column.report->level)},
                       {"verdict", results.passed() ? "passed" : "failed"},
                       {"fault", text_or_null(results.fault)},
                       {"counts", json_of(results.counts())},
                       {"failures", failures},
                       {"hashes", comparison.bits[i].hashes},
                       {"differing_hashes", comparison.bits[i].differing},
                       {"speed", speed_json(results.speed)}});
  }
  const std::optional<bool> agree = comparison.bits_agree();
  return {{"verdict", comparison.passed() ? "passed" : "failed"},
          {"bits",
           {{"agree", agree ? Json(*agree) : Json()},
            {"compared", comparison.shared_hashes},
            {"differing", comparison.differing_hashes}}},
          {"devices", devices},
          {"groups", rows_json(comparison.groups)},
          {"skipped", rows_json(comparison.skips)},
          {"arithmetic", rows_json(comparison.arithmetic)}};
}

}  // namespace

void print_results(const Column& column) {
  const Comparison alone({column});
  print_line(column.title());
  print_table(alone.table());
  if (!alone.speed.empty()) print_line(kSpeedLegend, 2);
  print_speed(*column.results, "Timed");
  print_skips(alone);
  print_failures(*column.results, "Failures");
  print_line("\n" + column.headline() + ", in " + seconds_text(column.results->seconds));
}

void print_comparison(const Comparison& comparison, bool as_json) {
  if (as_json) {
    print_json(comparison_json(comparison));
    return;
  }
  std::vector<Row<Cell>> rows = comparison.table();
  Row<Cell>& numbers = *rows.emplace(rows.begin());
  for (const Column& column : comparison.columns) {
    numbers.values.push_back({"[" + to_string(numbers.values.size() + 1) + "]"});
    print_line(numbers.values.back().text + " " + column.title());
    print_line(column.file + ": " + column.headline(), 4);
  }
  print_line("");
  print_table(rows);
  if (!comparison.speed.empty()) print_line(kSpeedLegend, 2);
  for (size_t i = 0; i < comparison.columns.size(); ++i)
    print_speed(*comparison.columns[i].results, "Timed on " + numbers.values[i].text);
  print_skips(comparison);
  for (size_t i = 0; i < comparison.columns.size(); ++i)
    print_failures(*comparison.columns[i].results, "Failures on " + numbers.values[i].text);
  print_line("\n" + std::string(comparison.passed() ? "PASSED. " : "FAILED. ") + comparison.bits_text());
}

void print_checks(std::span<const Check* const> checks, const DeviceFacts& facts, bool as_json) {
  if (!as_json) {
    for (const Check* check : checks)
      print_line(check->id + (check->skip.empty() ? "" : "  skipped: " + check->skip));
    return;
  }
  Json cases = Json::array();
  for (const Check* check : checks) {
    const DeviceFacts& planned_for = check->facts ? *check->facts : facts;
    const auto gemms = check->skip.empty() && check->gemms ? check->gemms(planned_for) : TestGemms();
    cases.push_back(
        {{"id", check->id},
         {"group", check->group},
         {"level", name_of(check->level)},
         {"skipped", text_or_null(check->skip)},
         {"pipelines", pipelines_of(requests_of(*check, gemms, planned_for), planned_for).size()}});
  }
  print_json({{"device", facts.name}, {"cases", std::move(cases)}});
}

}  // namespace anygemm::host
