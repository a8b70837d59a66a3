#include "host/tools/conform/report/comparison.h"

#include <algorithm>
#include <map>
#include <set>

#include "host/tools/common/command.h"
#include "host/tools/conform/report/speed.h"

namespace anygemm::host {

using namespace conform;

namespace {

using std::to_string;
using Tone = Cell::Tone;

// Every row has a cell for every device, so reports with no row in common make a table far larger than they
// are. A thousand devices make some 100,000 cells.
constexpr size_t kMostCells = size_t{1} << 22U;

// Finds rows by their names, and appends those that are new.
template <typename Value>
class RowIndex {
 public:
  RowIndex(std::vector<Row<Value>>& rows, size_t columns) : rows_(rows), columns_(columns) {}

  std::vector<Value>& operator[](const std::string& name) {
    const auto [place, is_new] = places_.try_emplace(name, rows_.size());
    if (is_new && places_.size() * columns_ > kMostCells) {
      refuse("the comparison would have more than " + to_string(kMostCells) +
             " cells; compare fewer reports at once");
    }
    if (is_new) rows_.push_back({name, std::vector<Value>(columns_)});
    return rows_[place->second].values;
  }

 private:
  std::vector<Row<Value>>& rows_;
  size_t columns_;
  std::map<std::string, size_t> places_;
};

// What was found for one portable case.
struct Sightings {
  std::map<size_t, std::set<std::string>> by_column;
  std::set<std::string> all;
  std::set<std::string> of_passed_cases;  // These were the committed hash, in the release that ran them.
};

void compare_bits(Comparison& comparison) {
  std::map<std::string, Sightings> sightings;
  for (size_t column = 0; column < comparison.columns.size(); ++column) {
    for (const CaseResult& result : comparison.columns[column].results->cases) {
      for (const auto& [name, hash] : result.hashes) {
        Sightings& seen = sightings[name];
        seen.by_column[column].insert(hash);
        seen.all.insert(hash);
        if (result.outcome == Outcome::passed) seen.of_passed_cases.insert(hash);
      }
    }
  }
  comparison.bits.resize(comparison.columns.size());
  for (const auto& [name, seen] : sightings) {
    if (seen.by_column.size() > 1) ++comparison.shared_hashes;
    const bool differs = seen.all.size() > 1;
    if (differs) comparison.differing_hashes.push_back(name);
    for (const auto& [column, hashes] : seen.by_column) {
      ++comparison.bits[column].hashes;
      const bool is_known_right = hashes.size() == 1 && hashes == seen.of_passed_cases;
      if (differs && !is_known_right) ++comparison.bits[column].differing;
    }
  }
}

std::string listed(std::initializer_list<std::pair<uint64_t, const char*>> counts) {
  std::string text;
  for (const auto& [count, word] : counts) {
    if (count != 0) text += (text.empty() ? "" : ", ") + to_string(count) + " " + word;
  }
  return text;
}

Cell cell_of(const Counts& counts) {
  const std::string text = listed({{counts.failed, "FAIL"},
                                   {counts.passed, "ok"},
                                   {counts.skipped, "skip"},
                                   {counts.not_run, "not run"}});
  if (counts.failed != 0 || counts.not_run != 0) return {text, Tone::bad};
  return {text.empty() ? "-" : text, counts.passed != 0 ? Tone::good : Tone::faint};
}

Cell cell_of(const BitCounts& counts) {
  if (counts.differing != 0) return {to_string(counts.differing) + " DIFFER", Tone::bad};
  return counts.hashes != 0 ? Cell{to_string(counts.hashes)} : Cell{"-", Tone::faint};
}

Cell cell_of(const std::string& text) { return text.empty() ? Cell{"-", Tone::faint} : Cell{text}; }

Cell cell_of(const SpeedResult* result) { return speed_cell(result); }

template <typename Value>
Row<Cell> cells_of(const Row<Value>& row) {
  Row<Cell> cells{row.name};
  for (const Value& value : row.values) cells.values.push_back(cell_of(value));
  return cells;
}

}  // namespace

std::string Column::title() const {
  const DeviceFacts& facts = results->device.facts;
  std::string text = facts.name;
  if (!facts.driver_info.empty()) text += ", " + facts.driver_info;
  return report->mask.empty() ? text : text + ", masked to " + report->mask;
}

std::string Column::headline() const {
  const Counts counts = results->counts();
  const std::string tally = listed({{counts.failed, "failed"},
                                    {counts.passed, "passed"},
                                    {counts.skipped, "skipped"},
                                    {counts.not_run, "not run"}});
  if (results->passed()) return "PASSED: " + tally;
  return "FAILED: " + (results->fault.empty() ? tally : results->fault + " (" + tally + ")");
}

Comparison::Comparison(std::vector<Column> given) : columns(std::move(given)) {
  RowIndex group_rows(groups, columns.size());
  RowIndex skip_rows(skips, columns.size());
  RowIndex arithmetic_rows(arithmetic, columns.size());
  RowIndex speed_rows(speed, columns.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    for (const SpeedResult& result : columns[column].results->speed) speed_rows[result.id][column] = &result;
    for (const CaseResult& result : columns[column].results->cases) {
      group_rows[result.group][column].add(result.outcome);
      if (result.outcome == Outcome::skipped) ++skip_rows[result.message][column];
      for (const Finding& finding : result.arithmetic) arithmetic_rows[finding.name][column] = finding.value;
    }
  }
  std::ranges::sort(groups, {}, &Row<Counts>::name);
  std::ranges::sort(skips, {}, &Row<uint64_t>::name);
  compare_bits(*this);
}

std::optional<bool> Comparison::bits_agree() const {
  if (!differing_hashes.empty()) return false;
  return shared_hashes != 0 ? std::optional(true) : std::nullopt;
}

bool Comparison::passed() const {
  return differing_hashes.empty() &&
         std::ranges::all_of(columns, [](const Column& column) { return column.results->passed(); });
}

std::string Comparison::bits_text() const {
  if (!differing_hashes.empty()) {
    const size_t others = differing_hashes.size() - 1;
    return "The portable bits DIFFER in " + differing_hashes.front() +
           (others != 0 ? " and " + to_string(others) + " more." : ".");
  }
  if (shared_hashes == 0) return "No portable case ran on two devices, so no bits are compared.";
  return "The portable bits agree in all " + to_string(shared_hashes) +
         " cases that ran on two devices or more.";
}

std::vector<Row<Cell>> Comparison::table() const {
  std::vector<Row<Cell>> rows{{"verdict"}, {"level"}, {"subgroup size"}};
  for (const Column& column : columns) {
    rows[0].values.push_back(column.results->passed() ? Cell{"passed", Tone::good}
                                                      : Cell{"FAILED", Tone::bad});
    rows[1].values.push_back(
        {std::string(name_of(column.report->level)) + (column.report->filters.empty() ? "" : ", part")});
    rows[2].values.push_back({to_string(column.results->device.facts.subgroup_size)});
  }
  rows.push_back(cells_of(Row<BitCounts>{"portable hashes", bits}));
  rows.push_back({"Cases"});
  for (const Row<Counts>& group : groups) rows.push_back(cells_of(group));
  if (!arithmetic.empty()) rows.push_back({"Arithmetic"});
  for (const Row<std::string>& finding : arithmetic) rows.push_back(cells_of(finding));
  if (speed.empty()) return rows;
  rows.push_back({"Speed"});
  rows.push_back({"ggml-vulkan"});
  for (const Column& column : columns) rows.back().values.push_back(peer_cell(*column.results));
  for (const Row<const SpeedResult*>& timed : speed) rows.push_back(cells_of(timed));
  return rows;
}

std::vector<Column> columns_of(const Report& report, const std::string& file) {
  std::vector<Column> columns;
  columns.reserve(report.devices.size());
  for (const DeviceReport& results : report.devices) columns.push_back({file, &report, &results});
  return columns;
}

}  // namespace anygemm::host
