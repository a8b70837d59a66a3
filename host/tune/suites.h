#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/plan/shape.h"

namespace anygemm::host::tune {

inline constexpr const char* kDefaultSuite = "default";

// By name. Shapes with the same weights are neighbours.
std::map<std::string, std::vector<ProductShape>> suites();

}  // namespace anygemm::host::tune
