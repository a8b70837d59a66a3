#include <array>

#include "host/tools/common/markup.h"
#include "host/tools/common/report.h"
#include "host/tools/conform/report/report.h"
#include "host/tools/conform/report/speed.h"

// The self-contained HTML page of a run or a comparison.

namespace anygemm::host {

using namespace conform;

namespace {

using std::to_string;

constexpr std::string_view kStyle = R"(
body { max-width: 76rem }
.wide { overflow-x: auto; font-size: .9rem } .wide td:not(.long) { white-space: nowrap } .long { white-space: pre-line }
.heading th { padding-top: 1.2rem; font-size: 1rem } th[scope=row] { font-weight: 400 }
.good { color: #2e9e55 } .bad { color: var(--bad); font-weight: 600 } .faint { opacity: .6 }
pre { background: var(--faint); padding: .6rem .8rem; white-space: pre-wrap; overflow-wrap: anywhere }
h3 { font-size: 1rem; overflow-wrap: anywhere } pre.command { user-select: all }
)";

std::string verdict(bool passed, const std::string& text) {
  return tagged("p", text, passed ? "verdict passed" : "verdict failed");
}

// Columns are headed by numbers, because the devices' names are long.
std::string numbered(const Comparison& comparison, size_t column) {
  const std::string title = comparison.columns[column].title();
  return comparison.columns.size() == 1 ? title : to_string(column + 1) + ". " + title;
}

std::string table_start(const Comparison& comparison) {
  std::string html = "<div class=\"wide\"><table>\n";
  if (comparison.columns.size() == 1) return html;
  html += "<tr><th>";
  for (size_t column = 0; column < comparison.columns.size(); ++column)
    html += "<th title=\"" + escaped(comparison.columns[column].title()) + "\">" + to_string(column + 1);
  return html + "\n";
}

std::string results_table(const Comparison& comparison) {
  constexpr std::array kTones{"", "good", "bad", "faint"};
  std::string html = "<h2>Results</h2>\n" + table_start(comparison);
  for (const Row<Cell>& row : comparison.table()) {
    html += row.values.empty()
                ? R"(<tr class="heading"><th colspan=")" + to_string(comparison.columns.size() + 1) + "\">"
                : R"(<tr><th scope="row">)";
    html += escaped(row.name);
    for (const Cell& cell : row.values)
      html += tagged("td", cell.text, kTones.at(static_cast<size_t>(cell.tone)));
  }
  return html + "</table></div>\n" + (comparison.speed.empty() ? "" : tagged("p", kSpeedLegend, "faint"));
}

std::string speed_tables(const Comparison& comparison) {
  std::string html;
  for (size_t column = 0; column < comparison.columns.size(); ++column) {
    const DeviceReport& results = *comparison.columns[column].results;
    if (results.speed.empty()) continue;
    html += tagged("h2", "Timed on " + numbered(comparison, column)) + "<div class=\"wide\"><table>\n";
    for (const SpeedResult& result : results.speed) {
      html += "<tr>" + tagged("td", result.id, is_failure(result.outcome) ? "bad" : "") +
              tagged("td", speed_details(result), "long");
    }
    html += "</table></div>\n";
    for (const std::string& note : no_peer_notes(results)) html += tagged("p", note);
  }
  return html;
}

std::string skips_table(const Comparison& comparison) {
  if (comparison.skips.empty()) return {};
  std::string html = "<h2>Why cases were skipped</h2>\n" + table_start(comparison);
  for (const Row<uint64_t>& row : comparison.skips) {
    html += "<tr>" + tagged("td", row.name, "long");
    for (const uint64_t count : row.values)
      html += count != 0 ? tagged("td", to_string(count)) : tagged("td", "-", "faint");
  }
  return html + "</table></div>\n";
}

std::string failures(const Comparison& comparison) {
  std::string html;
  for (size_t column = 0; column < comparison.columns.size(); ++column) {
    std::string of_column;
    for (const CaseResult& result : comparison.columns[column].results->cases) {
      if (!is_failure(result.outcome)) continue;
      of_column += tagged("h3", result.id + ": " + std::string(name_of(result.outcome))) +
                   tagged("pre", result.message) + tagged("pre", result.reproduce, "command");
    }
    if (!of_column.empty()) html += tagged("h2", "Failures on " + numbered(comparison, column)) + of_column;
  }
  return html;
}

std::string device_table(const Column& column) {
  const DeviceReport& results = *column.results;
  const DeviceFacts& facts = results.setup.masked ? *results.setup.masked : results.device.facts;
  std::vector<std::pair<std::string, std::string>> rows{
      {"Driver", results.device.driver_name + " " + facts.driver_info},
      {"Memory", bytes_text(results.device.memory_bytes)},
      {"Workgroups", to_string(facts.max_invocations) + " invocations, " +
                         bytes_text(facts.shared_memory_bytes) + " of shared memory"},
      {"Matrix units", mma_shapes_text(facts)},
      {"Run", "anygemm " + column.report->release + ", " + seconds_text(results.seconds) +
                  ", workers: " + to_string(results.workers)}};
  for (const std::string& filter : column.report->filters) rows.emplace_back("Filter", filter);
  for (const std::string& quirk : results.quirks) rows.emplace_back("Quirk", quirk);
  return field_table(rows);
}

std::string cases_table(const DeviceReport& results) {
  std::string html =
      "<div class=\"wide\"><table>\n<tr class=\"heading\"><th>Case<th>Outcome<th>Results<th>Time<th>\n";
  for (const CaseResult& result : results.cases) {
    const char* tone =
        result.outcome == Outcome::passed ? "good" : (is_failure(result.outcome) ? "bad" : "faint");
    html += "<tr>" + tagged("td", result.id) + tagged("td", name_of(result.outcome), tone) +
            tagged("td", result.products != 0 ? to_string(result.products) : "") +
            tagged("td", result.seconds > 0 ? seconds_text(result.seconds) : "") +
            tagged("td", result.outcome == Outcome::skipped ? result.message : "", "long");
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string conform_html(const Comparison& comparison) {
  const std::vector<Column>& columns = comparison.columns;
  std::string html = page_head("anygemm portability suite", kStyle);
  if (columns.size() == 1) {
    html += tagged("h1", "anygemm on " + columns[0].title()) +
            verdict(comparison.passed(), columns[0].headline());
  } else {
    html += tagged("h1", "anygemm on " + to_string(columns.size()) + " devices") +
            verdict(comparison.passed(),
                    (comparison.passed() ? "PASSED. " : "FAILED. ") + comparison.bits_text()) +
            "<ol>\n";
    for (const Column& column : columns)
      html += tagged("li", column.title() + ". " + column.headline(), column.results->passed() ? "" : "bad");
    html += "</ol>\n";
  }
  html +=
      failures(comparison) + results_table(comparison) + speed_tables(comparison) + skips_table(comparison);
  for (size_t column = 0; column < columns.size(); ++column) {
    html += "<details>" + tagged("summary", numbered(comparison, column) + ": the device and every case") +
            device_table(columns[column]) + cases_table(*columns[column].results) + "</details>\n";
  }
  return html + "</html>\n";
}

}  // namespace anygemm::host
