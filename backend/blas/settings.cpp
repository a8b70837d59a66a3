#include "backend/blas/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace anygemm::blas {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view value_of(const char* name) {
  const char* value = std::getenv(name);
  return trimmed(value != nullptr ? value : "");
}

void complain(Settings& settings, const char* name, const char* wanted) {
  settings.complaints.push_back(std::string(name) + " is '" + std::string(value_of(name)) + "', not " +
                                wanted + ", and is ignored");
}

// The place of the variable's value among `words`, whatever its case.
std::optional<uint32_t> choice(Settings& settings, const char* name,
                               std::initializer_list<std::string_view> words, const char* wanted) {
  std::string value(value_of(name));
  if (value.empty()) return std::nullopt;
  for (char& letter : value) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  const auto* found = std::find(words.begin(), words.end(), value);
  if (found != words.end()) return static_cast<uint32_t>(found - words.begin());
  complain(settings, name, wanted);
  return std::nullopt;
}

// It ignores the locale, which belongs to the program.
std::optional<double> count(Settings& settings, const char* name) {
  const std::string_view text = value_of(name);
  if (text.empty()) return std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() && number >= 0) return number;
  complain(settings, name, "a number from 0 up, such as 1e9");
  return std::nullopt;
}

}  // namespace

void Settings::log(Verbosity level, std::string_view message) const {
  if (verbosity >= level)
    std::fprintf(stderr, "anygemm: %.*s\n", static_cast<int>(message.size()), message.data());
}

Settings read_settings() {
  Settings settings;
  if (const auto level = choice(settings, "ANYGEMM_LOG", {"off", "warning", "info"}, "off, warning or info"))
    settings.verbosity = static_cast<Verbosity>(*level);
  settings.determinism =
      choice(settings, "ANYGEMM_DETERMINISM", {"run", "batch", "portable"}, "run, batch or portable")
          .value_or(ANYGEMM_DETERMINISM_RUN);
  settings.min_flops = count(settings, "ANYGEMM_BLAS_MIN_FLOPS");
  // No other library gives a device's order of summation.
  if (settings.determinism == ANYGEMM_DETERMINISM_BATCH) settings.min_flops = 0;
  settings.validates = choice(settings, "ANYGEMM_VALIDATION", {"0", "1"}, "0 or 1") == 1U;
  for (std::string_view list = value_of("ANYGEMM_DEVICES"); !list.empty();) {
    const size_t end = std::min(list.find(','), list.size());
    if (const std::string_view name = trimmed(list.substr(0, end)); !name.empty())
      settings.devices.emplace_back(name);
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return settings;
}

}  // namespace anygemm::blas
