#include "host/plan/tuning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "host/error.h"
#include "host/plan/text.h"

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

std::pair<ProductShape, TunedKernel> entry_in(std::string_view line) {
  const std::vector<std::string_view> fields = parts_of(line, "|");
  if (fields.size() != 3) refuse_table("it is not 'shape | kernel | weight'");
  const double weight = number_in<double>(fields[2]).value_or(0);
  if (!std::isfinite(weight) || weight <= 0) refuse_table("its weight is not a positive number");
  return {parse_shape(fields[0]), {parse_kernel(fields[1]), weight}};
}

// The identity of its device, and the table.
std::pair<std::string, TuningTable> read_table(std::string_view text) {
  const std::vector<std::string_view> lines = parts_of(without_byte_order_mark(text), "\n");
  if (!lines[0].starts_with(kHeading)) refuse_table("is not one of anygemm's");
  if (number_in<uint32_t>(lines[0].substr(kHeading.size())) != kTuningFormatVersion)
    refuse_table("has another format version");
  std::pair<std::string, TuningTable> result;
  bool has_ended = false;
  for (size_t index = 1; index < lines.size(); ++index) {
    const std::string_view line = trimmed(lines[index].substr(0, lines[index].find('#')));
    try {
      if (line.empty()) continue;
      if (has_ended) refuse_table("it follows the end");
      has_ended = line == kLastLine;
      if (line.starts_with(kDeviceLine) && result.first.empty()) {
        result.first = trimmed(line.substr(kDeviceLine.size()));
      } else if (!has_ended && !result.second.entries.insert(entry_in(line)).second) {
        refuse_table("it repeats a shape");
      }
    } catch (const Error& error) {
      refuse_table("is damaged at line " + std::to_string(index + 1) + ": " + error.what());
    }
  }
  if (!has_ended) refuse_table("is damaged: it is cut short");
  return result;
}

}  // namespace

std::vector<TunedKernel> TuningTable::proposals_for(const ProductShape& shape) const {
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
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%08x-%08x-%u", device.vendor_id, device.device_id,
                device.driver_id);
  return text.data();
}

std::string format_tuning(const TuningTable& table, const DeviceFacts& device) {
  std::string text = std::string(kHeading) + std::to_string(kTuningFormatVersion);
  text.append("\n# Made by `anygemm tune` on ")
      .append(on_one_line(device.name + " (" + device.driver_info + ")"));
  text.append(".\n").append(kDeviceLine).append(identity_of(device)).append("\n");
  for (const auto& [shape, tuned] : table.entries) {
    text += text_of(shape) + " | " + name_of(tuned.choice) + " | " +
            number_text(tuned.weight, kWeightDigits) + "\n";
  }
  return text.append(kLastLine).append("\n");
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
