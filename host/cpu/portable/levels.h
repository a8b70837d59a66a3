// The levels of determinism, and their names.
#pragma once

#include <array>
#include <string_view>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

inline constexpr std::array kLevels{Determinism::run, Determinism::batch, Determinism::portable};

constexpr std::string_view level_name(Determinism level) {
  constexpr std::array<std::string_view, kLevels.size()> kNames{"run", "batch", "portable"};
  return kNames.at(static_cast<size_t>(level));
}

}  // namespace anygemm::host
