#include "host/ops/gemm/tuning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/core/error.h"
#include "host/core/hash.h"
#include "host/core/text.h"
#include "host/core/typed_text.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kHeading = "anygemm tuning ";
constexpr std::string_view kDeviceLine = "device ";
constexpr std::string_view kLastLine = "end";
constexpr int kWeightDigits = 3;

// In doublings of a side: where an entry stops counting, and how far beyond the nearest others still do.
constexpr double kReach = 3;
constexpr double kAlmostAsNear = 0.75;
constexpr size_t kMostProposals = 4;

// The files of tables/, each as one string.
constexpr std::array kShippedTexts{
#include "shipped_tables.inc"
};

[[noreturn]] void refuse_table(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

std::pair<GemmShape, TunedKernel> entry_in(std::string_view line) {
  if (std::ranges::count(line, '|') != 2) refuse_table("it is not 'shape | kernel | weight'");
  const std::vector<std::string_view> fields = parts_of(line, "|");
  const double weight = number_in<double>(fields[2]).value_or(0);
  if (!std::isfinite(weight) || weight <= 0) refuse_table("its weight is not a positive number such as 0.75");
  return {parse_shape(fields[0]), {parse_kernel(fields[1]), weight}};
}

// Removes the first line from a text, and returns it with its ending.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

// What a line says: without its comment, in lower case, and with one space between words.
std::string statement_in(std::string_view line) {
  return normalized(without_byte_order_mark(line.substr(0, line.find('#'))));
}

std::string entry_text(const GemmShape& shape, const TunedKernel& tuned) {
  return text_of(shape) + " | " + name_of(tuned.choice) + " | " + number_text(tuned.weight, kWeightDigits);
}

// The identity of its device, and the table.
std::pair<std::string, TuningTable> read_table(std::string_view text) {
  size_t number = 0;
  std::string line;
  for (; line.empty() && !text.empty(); ++number) line = statement_in(take_line(text));
  if (!line.starts_with(kHeading)) refuse_table("is not one of anygemm's, or is not saved as UTF-8");
  const std::optional version = number_in<uint32_t>(std::string_view(line).substr(kHeading.size()));
  if (!version)
    refuse_table("is damaged at line " + std::to_string(number) + ": it must end with the version");
  if (version != kTuningFormatVersion) refuse_table("has another format version");
  std::pair<std::string, TuningTable> result;
  bool has_ended = false;
  while (!text.empty()) {
    line = statement_in(take_line(text));
    ++number;
    try {
      if (line.empty()) continue;
      if (has_ended) refuse_table("it follows the end");
      has_ended = line == kLastLine;
      if (line.starts_with(kDeviceLine) && result.first.empty()) {
        result.first = line.substr(kDeviceLine.size());
      } else if (!has_ended && !result.second.entries.insert(entry_in(line)).second) {
        refuse_table("it repeats a shape");
      }
    } catch (const Error& error) {
      refuse_table("is damaged at line " + std::to_string(number) + ": " + error.what());
    }
  }
  if (!has_ended) refuse_table("is damaged: it is cut short");
  if (result.first.empty()) refuse_table("is damaged: it names no device");
  return result;
}

}  // namespace

std::vector<TunedKernel> TuningTable::proposals_for(const GemmShape& shape) const {
  std::vector<std::pair<double, const TunedKernel*>> near;
  // Entries are sorted by their inputs first, and only those with the same inputs can be near.
  for (auto entry = entries.lower_bound({.a = shape.a, .b = shape.b});
       entry != entries.end() && entry->first.a == shape.a && entry->first.b == shape.b; ++entry) {
    const double distance = distance_between(shape, entry->first);
    if (distance == 0) return {entry->second};
    if (distance < kReach) near.emplace_back(distance, &entry->second);
  }
  std::ranges::stable_sort(near, {}, [](const auto& entry) { return entry.first; });
  std::vector<TunedKernel> proposals;
  for (const auto& [distance, tuned] : near) {
    if (distance > near[0].first + std::min(near[0].first, kAlmostAsNear) ||
        proposals.size() == kMostProposals)
      break;
    const double share = distance / kReach;
    proposals.push_back({tuned->choice, std::pow(tuned->weight, 1 - share * share), distance});
  }
  return proposals;
}

std::string identity_of(const DeviceFacts& device) {
  return hex(device.vendor_id, 8) + "-" + hex(device.device_id, 8) + "-" + std::to_string(device.driver_id);
}

std::string format_tuning(const TuningTable& table, const DeviceFacts& device) {
  std::string text = std::string(kHeading) + std::to_string(kTuningFormatVersion);
  text.append("\n# Made by `anygemm tune` on ")
      .append(on_one_line(device.name + " (" + device.driver_info + ")"));
  text.append(".\n").append(kDeviceLine).append(identity_of(device)).append("\n");
  for (const auto& [shape, tuned] : table.entries) text += entry_text(shape, tuned) + "\n";
  return text.append(kLastLine).append("\n");
}

std::string rewrite_tuning(std::string_view earlier, TuningTable table) {
  const std::string_view newline = earlier.find("\r\n") != std::string_view::npos ? "\r\n" : "\n";
  std::string text;
  while (!earlier.empty()) {
    const std::string_view line = take_line(earlier);
    const std::string statement = statement_in(line);
    if (statement == kLastLine) {
      for (const auto& [shape, tuned] : table.entries) text.append(entry_text(shape, tuned)).append(newline);
    }
    if (statement.find('|') == std::string::npos) {
      text += line;
      continue;
    }
    const auto [shape, old] = entry_in(statement);
    const auto entry = table.entries.extract(shape);
    const std::string now = entry ? entry_text(shape, entry.mapped()) : "";
    if (now == entry_text(shape, old)) {
      text += line;
    } else if (const size_t comment = line.find('#'); comment != std::string_view::npos) {
      text.append(now).append(entry ? " " : "").append(line.substr(comment));
    } else if (entry) {
      text.append(now).append(newline);
    }
  }
  return text;
}

TuningTable parse_tuning(std::string_view text, const DeviceFacts& device) {
  auto [identity, table] = read_table(text);
  if (identity != identity_of(device)) refuse_table("belongs to another device or driver");
  return std::move(table);
}

const TuningTable& shipped_tuning(const DeviceFacts& device) {
  static const std::map<std::string, TuningTable> kTables = [] {
    std::map<std::string, TuningTable> tables;
    for (const char* text : kShippedTexts) tables.insert(read_table(text));
    return tables;
  }();
  static const TuningTable kEmpty;
  const auto found = kTables.find(identity_of(device));
  return found != kTables.end() ? found->second : kEmpty;
}

TuningTable with_shipped_entries(TuningTable table, const DeviceFacts& device) {
  const TuningTable& shipped = shipped_tuning(device);
  table.entries.insert(shipped.entries.begin(), shipped.entries.end());
  return table;
}

}  // namespace anygemm::host
