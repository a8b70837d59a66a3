#include "host/ops/tuning/table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/core/error.h"
#include "host/core/hash.h"
#include "host/core/text.h"
#include "host/core/typed_text.h"
#include "host/device/quirks.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kHeading = "anygemm tuning ";
constexpr std::string_view kDeviceLine = "device ";
constexpr std::string_view kLastLine = "end";
constexpr int kWeightDigits = 3;
constexpr uint32_t kGemmVersion = 1;
constexpr uint32_t kAttentionVersion = 2;

// In doublings of a side: where an entry stops counting, and how far beyond the nearest others still do.
constexpr double kReach = 3;
constexpr double kAlmostAsNear = 0.75;
constexpr size_t kMostProposals = 4;

// The files of tables/, each as one string.
constexpr std::array kShippedTexts{
#include "shipped_tables.inc"
};

[[noreturn]] void refuse_table(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

std::pair<AnyShape, Tuned<std::string>> entry_in(std::string_view line) {
  if (std::ranges::count(line, '|') != 2) refuse_table("it is not 'shape | kernel | weight'");
  const std::vector<std::string_view> fields = parts_of(line, "|");
  const double weight = number_in<double>(fields[2]).value_or(0);
  if (!std::isfinite(weight) || weight <= 0) refuse_table("its weight is not a positive number such as 0.75");
  return {parse_any_shape(fields[0]), {std::string(fields[1]), weight}};
}

uint32_t version_of(const TuningTable& table) {
  return table.attention_entries.empty() ? kGemmVersion : kAttentionVersion;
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

std::string entry_text(const AnyShape& shape, const Tuned<std::string>& tuned) {
  return text_of(shape) + " | " + tuned.choice + " | " + number_text(tuned.weight, kWeightDigits);
}

void add_entry(TuningTable& table, std::string_view line) {
  const auto size = [&] { return table.entries.size() + table.attention_entries.size(); };
  const size_t before = size();
  const auto [shape, tuned] = entry_in(line);
  table.set(shape, tuned.choice, tuned.weight);
  if (size() == before) refuse_table("it repeats a shape");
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
  if (version != kGemmVersion && version != kAttentionVersion) refuse_table("has another format version");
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
      } else if (!has_ended) {
        add_entry(result.second, line);
      }
    } catch (const Error& error) {
      refuse_table("is damaged at line " + std::to_string(number) + ": " + error.what());
    }
  }
  if (!has_ended) refuse_table("is damaged: it is cut short");
  if (result.first.empty()) refuse_table("is damaged: it names no device");
  return result;
}

// `identity` is as identity_of writes it.
bool applies_to(std::string_view identity, const DeviceFacts& device) {
  constexpr int kHexadecimal = 16;
  const std::vector<std::string_view> ids = parts_of(identity, "-");
  if (ids.size() != 3) return false;
  const std::optional vendor = number_in<uint32_t>(ids[0], kHexadecimal);
  const std::optional product = number_in<uint32_t>(ids[1], kHexadecimal);
  const std::optional driver = number_in<uint32_t>(ids[2]);
  return vendor && product && driver &&
         share_chip_and_driver({.vendor_id = *vendor, .device_id = *product, .driver_id = *driver}, device);
}

// Entries are sorted by their inputs' types first, and only those with the same ones can be near. `first` is
// the least shape that has them.
template <typename Shape, typename Entry, typename HasSameInputs>
std::vector<Entry> nearest(const std::map<Shape, Entry>& entries, const Shape& shape, const Shape& first,
                           const HasSameInputs& has_same_inputs) {
  std::vector<std::pair<double, const Entry*>> near;
  for (auto entry = entries.lower_bound(first); entry != entries.end() && has_same_inputs(entry->first);
       ++entry) {
    const double distance = distance_between(shape, entry->first);
    if (distance == 0) return {entry->second};
    if (distance < kReach) near.emplace_back(distance, &entry->second);
  }
  std::ranges::stable_sort(near, {}, [](const auto& entry) { return entry.first; });
  std::vector<Entry> proposals;
  for (const auto& [distance, tuned] : near) {
    if (distance > near[0].first + std::min(near[0].first, kAlmostAsNear) ||
        proposals.size() == kMostProposals)
      break;
    const double share = distance / kReach;
    proposals.push_back({tuned->choice, std::pow(tuned->weight, 1 - share * share), distance});
  }
  return proposals;
}

}  // namespace

std::vector<TunedKernel> TuningTable::proposals_for(const GemmShape& shape) const {
  return nearest(entries, shape, {.a = shape.a, .b = shape.b},
                 [&](const GemmShape& other) { return other.a == shape.a && other.b == shape.b; });
}

std::vector<TunedAttention> TuningTable::proposals_for(const AttentionShape& shape) const {
  const AttentionShape first{
      .k_type = shape.k_type, .v_type = shape.v_type, .q_type = kTypes.front().type, .may_narrow = false};
  return nearest(attention_entries, shape, first, [&](const AttentionShape& other) {
    return other.k_type == shape.k_type && other.v_type == shape.v_type;
  });
}

void TuningTable::set(const AnyShape& shape, std::string_view kernel, double weight) {
  if (const auto* gemm = std::get_if<GemmShape>(&shape)) {
    entries.insert_or_assign(*gemm, TunedKernel{parse_kernel(kernel), weight});
  } else {
    attention_entries.insert_or_assign(std::get<AttentionShape>(shape),
                                       TunedAttention{parse_attention_kernel(kernel), weight});
  }
}

void TuningTable::erase(const AnyShape& shape) {
  if (const auto* gemm = std::get_if<GemmShape>(&shape)) {
    entries.erase(*gemm);
  } else {
    attention_entries.erase(std::get<AttentionShape>(shape));
  }
}

std::map<AnyShape, Tuned<std::string>> TuningTable::named_entries() const {
  std::map<AnyShape, Tuned<std::string>> named;
  for (const auto& [shape, tuned] : entries) named[shape] = {name_of(tuned.choice), tuned.weight};
  for (const auto& [shape, tuned] : attention_entries) named[shape] = {name_of(tuned.choice), tuned.weight};
  return named;
}

void TuningTable::fill_from(const TuningTable& other) {
  entries.insert(other.entries.begin(), other.entries.end());
  attention_entries.insert(other.attention_entries.begin(), other.attention_entries.end());
}

std::string identity_of(const DeviceFacts& device) {
  return hex(device.vendor_id, 8) + "-" + hex(device.device_id, 8) + "-" + std::to_string(device.driver_id);
}

std::string format_tuning(const TuningTable& table, const DeviceFacts& device) {
  std::string text = std::string(kHeading) + std::to_string(version_of(table));
  text.append("\n# Made by `anygemm tune` on ")
      .append(on_one_line(device.name + " (" + device.driver_info + ")"));
  text.append(".\n").append(kDeviceLine).append(identity_of(device)).append("\n");
  for (const auto& [shape, tuned] : table.named_entries()) text += entry_text(shape, tuned) + "\n";
  return text.append(kLastLine).append("\n");
}

std::string rewrite_tuning(std::string_view earlier, const TuningTable& table) {
  std::map<AnyShape, Tuned<std::string>> unwritten = table.named_entries();
  const std::string_view newline = earlier.find("\r\n") != std::string_view::npos ? "\r\n" : "\n";
  std::string text;
  while (!earlier.empty()) {
    const std::string_view line = take_line(earlier);
    const std::string statement = statement_in(line);
    if (statement == kLastLine) {
      for (const auto& [shape, tuned] : unwritten) text.append(entry_text(shape, tuned)).append(newline);
    }
    if (statement.starts_with(kHeading)) {
      // The version has one digit, which ends the statement.
      const size_t digit = line.substr(0, line.find('#')).find_last_of("0123456789");
      text.append(line.substr(0, digit))
          .append(std::to_string(version_of(table)))
          .append(line.substr(digit + 1));
      continue;
    }
    if (statement.find('|') == std::string::npos) {
      text += line;
      continue;
    }
    const auto [shape, old] = entry_in(statement);
    const auto entry = unwritten.extract(shape);
    const std::string now = entry ? entry_text(shape, entry.mapped()) : "";
    if (now == entry_text(shape, {kernel_name_for(shape, old.choice), old.weight})) {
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
  if (!applies_to(identity, device)) refuse_table("belongs to another device or driver");
  return std::move(table);
}

const TuningTable& shipped_tuning(const DeviceFacts& device) {
  static const std::map<std::string, TuningTable> kTables = [] {
    std::map<std::string, TuningTable> tables;
    for (const char* text : kShippedTexts) tables.insert(read_table(text));
    return tables;
  }();
  static const TuningTable kEmpty;
  const auto found =
      std::ranges::find_if(kTables, [&](const auto& entry) { return applies_to(entry.first, device); });
  return found != kTables.end() ? found->second : kEmpty;
}

TuningTable with_shipped_entries(TuningTable table, const DeviceFacts& device) {
  table.fill_from(shipped_tuning(device));
  return table;
}

}  // namespace anygemm::host
