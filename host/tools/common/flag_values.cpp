#include "host/tools/common/flag_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/text.h"
#include "host/core/typed_text.h"

namespace anygemm::host {
namespace {

// Takes the leading run of these characters off `rest`, and any spaces around it.
std::string take(std::string& rest, std::string_view characters) {
  rest.erase(0, rest.find_first_not_of(' '));
  std::string taken = rest.substr(0, rest.find_first_not_of(characters));
  rest.erase(0, rest.find_first_not_of(' ', taken.size()));
  return taken;
}

std::optional<double> take_number(std::string& rest) { return decimal_in(take(rest, "0123456789.,")); }

// Returns zero for an unknown unit.
double seconds_in(const std::string& unit) {
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{{{" ms ", 1e-3},
                                                                       {" s sec secs second seconds ", 1},
                                                                       {" m min mins minute minutes ", 60},
                                                                       {" h hr hrs hour hours ", 3600},
                                                                       {" d day days ", 86400}}};
  for (const auto& [names, seconds] : kUnits) {
    if (names.find(" " + unit + " ") != std::string_view::npos) return seconds;
  }
  return 0;
}

// Two colons are required, because "10:00" could be hours or minutes.
std::optional<double> clock_time(std::string rest) {
  double seconds = 0;
  for (int field = 0; field < 3; ++field) {
    const std::optional<double> number = take_number(rest);
    if (!number || (field > 0 && *number >= 60) || take(rest, ":") != (field < 2 ? ":" : ""))
      return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return rest.empty() ? std::optional(seconds) : std::nullopt;
}

// Units must get smaller. Only a lone number may go without one: "1h30" is not clearly 90 minutes.
std::optional<double> time_in_units(std::string rest) {
  double seconds = 0;
  for (double last_unit = 0; last_unit == 0 || !rest.empty();) {
    const std::optional<double> number = take_number(rest);
    if (number && rest.empty() && last_unit == 0) return number;
    const double unit = seconds_in(take(rest, "abcdefghijklmnopqrstuvwxyz"));
    if (!number || unit == 0 || (last_unit != 0 && unit >= last_unit)) return std::nullopt;
    seconds += *number * unit;
    last_unit = unit;
  }
  return seconds;
}

}  // namespace

uint64_t parse_count(std::string_view flag, std::string_view text) {
  const std::optional<uint64_t> count = number_in<uint64_t>(text);
  if (!count) refuse_value(flag, text, "a whole number from 0 to 2^64 - 1");
  return *count;
}

std::vector<uint64_t> parse_counts(std::string_view flag, std::string_view text, size_t least, size_t most) {
  const std::string wanted = std::to_string(least) + (most > least ? " or " + std::to_string(most) : "") +
                             " whole numbers with commas between them";
  std::vector<uint64_t> counts;
  for (const std::string_view part : parts_of(text, ",x")) {
    const std::optional<uint64_t> count = number_in<uint64_t>(part);
    if (!count) refuse_value(flag, text, wanted);
    counts.push_back(*count);
  }
  if (counts.size() < least || counts.size() > most) refuse_value(flag, text, wanted);
  return counts;
}

uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of(" 0123456789"), text.size());
  const std::optional<uint64_t> count = number_in<uint64_t>(text.substr(0, digits));
  const std::string unit = ascii_lower_case(std::string(trimmed(text.substr(digits))));
  uint64_t scale = 1;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    if (count && (unit == prefix || unit == prefix + "b" || unit == prefix + "ib")) {
      return saturating_multiply(*count, scale);
    }
    scale *= 1024;
  }
  refuse_value(flag, text, "a size such as 65536 or 64MiB");
}

// The program never leaves the C locale, so the decimal mark is a point.
double parse_finite(std::string_view flag, std::string_view text) {
  const std::string number(trimmed(text));
  char* end = nullptr;
  const double value = std::strtod(number.c_str(), &end);
  if (number.empty() || *end != '\0' || !std::isfinite(value)) {
    refuse_value(flag, text, "a finite number such as 0.5 or -1e-3");
  }
  return value;
}

double parse_duration(std::string_view flag, std::string_view text) {
  const bool has_colon = text.find(':') != std::string_view::npos;
  const std::optional<double> seconds =
      has_colon ? clock_time(normalized(text)) : time_in_units(normalized(text));
  if (!seconds) refuse_value(flag, text, "a time such as 90s, 10m, 1.5h, 1h30m or 1:30:00");
  return *seconds;
}

double parse_celsius(std::string_view flag, std::string_view text) {
  std::string rest = normalized(text);
  const std::optional<double> degrees = take_number(rest);
  take(rest, "°");
  if (!degrees || !(rest.empty() || rest == "c"))
    refuse_value(flag, text, "a temperature in degrees Celsius, such as 85");
  return *degrees;
}

}  // namespace anygemm::host
