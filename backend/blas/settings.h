// Reads the BLAS library's settings from the environment variables that docs/blas.md lists.
#pragma once

#include <anygemm.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygemm::blas {

enum class Verbosity { off, warning, info };

struct Settings {
  Verbosity verbosity = Verbosity::warning;
  uint32_t determinism = ANYGEMM_DETERMINISM_RUN;
  std::optional<double> min_flops;  // Replaces the placement rule.
  std::vector<std::string> devices;
  bool validates = false;
  std::vector<std::string> complaints;  // About values that were ignored.

  // To standard error, if the verbosity is at least `level`.
  void log(Verbosity level, std::string_view message) const;
};

Settings read_settings();

}  // namespace anygemm::blas
