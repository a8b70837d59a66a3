#include "host/core/typed_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/core/error.h"
#include "host/core/text.h"

namespace anygemm::host {
namespace {

struct Quantity {
  double number = 0;  // Zero, which no limit can be, for a text that holds no clear number.
  std::string unit;
};

Quantity quantity_in(std::string_view typed) {
  const std::string text = normalized(typed);
  const size_t end = std::min(text.find_first_not_of("0123456789.,e+-"), text.size());
  return {decimal_in(text.substr(0, end)).value_or(0),
          std::string(trimmed(std::string_view(text).substr(end)))};
}

}  // namespace

std::string normalized(std::string_view typed) {
  std::string text;
  for (; !typed.empty(); typed.remove_prefix(1)) {
    char letter = typed.front();
    if (typed.starts_with("\xC2\xA0")) {
      typed.remove_prefix(1);
      letter = ' ';
    }
    if (letter == '\t' || letter == '\r' || letter == '\n') letter = ' ';
    if (letter != ' ' || !text.ends_with(' ')) text += letter;
  }
  std::string_view inner = trimmed(text);
  if (inner.size() >= 2 && inner.front() == inner.back() && (inner.front() == '"' || inner.front() == '\''))
    inner = trimmed(inner.substr(1, inner.size() - 2));
  return ascii_lower_case(std::string(inner));
}

std::optional<double> decimal_in(std::string digits) {
  if (digits.starts_with('+')) digits.erase(0, 1);
  if (const size_t comma = digits.find(','); comma != std::string::npos) {
    if (digits.size() == comma + 4 && digits.find_first_not_of('0') < comma) return std::nullopt;
    digits[comma] = '.';
  }
  return number_in<double>(digits);
}

void refuse_value(std::string_view name, std::string_view text, std::string_view wanted) {
  throw Error(Failure::invalid_argument,
              std::string(name) + " is '" + on_one_line(std::string(text)) + "', not " + std::string(wanted));
}

uint32_t parse_load_percent(std::string_view name, std::string_view text) {
  const auto [number, unit] = quantity_in(text);
  if (number < 1 || number > 100 || number != std::floor(number) ||
      !(unit.empty() || unit == "%" || unit == "percent"))
    refuse_value(name, text, "a whole percentage from 1 to 100");
  return static_cast<uint32_t>(number);
}

double parse_budget(std::string_view name, std::string_view text, std::string_view bare_unit) {
  // Unicode has both a micro sign and a Greek mu.
  constexpr std::array<std::pair<std::string_view, double>, 3> kUnitsPerSecond{
      {{"s sec secs second seconds", 1},
       {"ms msec msecs millisecond milliseconds", 1e3},
       {"us \xC2\xB5s \xCE\xBCs usec usecs microsecond microseconds", 1e6}}};
  const Quantity time = quantity_in(text);
  const std::string_view unit = time.unit.empty() ? bare_unit : time.unit;
  for (const auto& [names, per_second] : kUnitsPerSecond) {
    const double seconds = time.number / per_second;
    if (std::ranges::count(parts_of(names, " "), unit) != 0 && std::isfinite(seconds) && seconds > 0)
      return seconds;
  }
  refuse_value(name, text, "a time above zero, such as 20ms, 1500ms or 0.5s");
}

uint64_t parse_max_batch(std::string_view name, std::string_view text) {
  const std::string word = normalized(text);
  if (word == "none" || word == "unlimited") return 0;
  const std::optional<uint64_t> columns = number_in<uint64_t>(word);
  if (!columns) refuse_value(name, text, "a whole number in digits alone, such as 1024");
  return *columns;
}

}  // namespace anygemm::host
