#include "backend/blas/settings.h"

#include <algorithm>
#include <cstdio>
#include <initializer_list>

#include "host/core/environment.h"
#include "host/core/text.h"

namespace anygemm::blas {
namespace {

std::string value_of(const char* name) {
  return std::string(host::trimmed(host::environment_variable(name)));
}

void complain(Settings& settings, const char* name, const char* wanted) {
  settings.complaints.push_back(std::string(name) + " is '" + value_of(name) + "', not " + wanted +
                                ", and is ignored");
}

// The place of the variable's value among `words`, whatever its case.
std::optional<uint32_t> choice(Settings& settings, const char* name,
                               std::initializer_list<std::string_view> words, const char* wanted) {
  const std::string value = host::ascii_lower_case(value_of(name));
  if (value.empty()) return std::nullopt;
  const auto* found = std::find(words.begin(), words.end(), value);
  if (found != words.end()) return static_cast<uint32_t>(found - words.begin());
  complain(settings, name, wanted);
  return std::nullopt;
}

std::optional<double> count(Settings& settings, const char* name) {
  const std::string text = value_of(name);
  const std::optional<double> number = host::number_in<double>(text);
  if (text.empty() || number.value_or(-1) >= 0) return number;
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
  const std::string devices = value_of("ANYGEMM_DEVICES");
  for (const std::string_view name : host::parts_of(devices, ",")) {
    if (!name.empty()) settings.devices.emplace_back(name);
  }
  return settings;
}

}  // namespace anygemm::blas
