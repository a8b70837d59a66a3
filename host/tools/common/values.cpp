#include "host/tools/common/values.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

[[noreturn]] void refuse(std::string_view flag, std::string_view text, const std::string& wanted) {
  throw Error(Failure::invalid_argument,
              std::string(flag) + " is '" + std::string(text) + "', not " + wanted);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::optional<uint64_t> count_in(std::string_view text) {
  text = trimmed(text);
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return count;
}

}  // namespace

uint64_t parse_count(std::string_view flag, std::string_view text) {
  const std::optional<uint64_t> count = count_in(text);
  if (!count) refuse(flag, text, "a whole number from 0 to 2^64 - 1");
  return *count;
}

std::vector<uint64_t> parse_counts(std::string_view flag, std::string_view text, size_t least, size_t most) {
  const std::string wanted = std::to_string(least) + (most > least ? " or " + std::to_string(most) : "") +
                             " whole numbers with commas between them";
  std::vector<uint64_t> counts;
  for (size_t first = 0; first <= text.size();) {
    const size_t end = std::min(text.find_first_of(",x", first), text.size());
    const std::optional<uint64_t> count = count_in(text.substr(first, end - first));
    if (!count) refuse(flag, text, wanted);
    counts.push_back(*count);
    first = end + 1;
  }
  if (counts.size() < least || counts.size() > most) refuse(flag, text, wanted);
  return counts;
}

uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of(" 0123456789"), text.size());
  const std::optional<uint64_t> count = count_in(text.substr(0, digits));
  const std::string unit = lower_case(trimmed(text.substr(digits)));
  uint64_t scale = 1;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    if (count && (unit == prefix || unit == prefix + "b" || unit == prefix + "ib")) {
      return saturating_multiply(*count, scale);
    }
    scale *= 1024;
  }
  refuse(flag, text, "a size such as 65536 or 64MiB");
}

// The program never leaves the C locale, so the decimal mark is a point.
double parse_finite(std::string_view flag, std::string_view text) {
  const std::string number(trimmed(text));
  char* end = nullptr;
  const double value = std::strtod(number.c_str(), &end);
  if (number.empty() || *end != '\0' || !std::isfinite(value)) {
    refuse(flag, text, "a finite number such as 0.5 or -1e-3");
  }
  return value;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lowered;
}

}  // namespace anygemm::host
