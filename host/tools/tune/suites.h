#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/ops/tuning/any_shape.h"

// The tuner's named lists of shapes.
namespace anygemm::host::tune {

inline constexpr const char* kDefaultSuite = "default";

// By name. Shapes with the same weights are neighbours.
std::map<std::string, std::vector<AnyShape>> suites();

}  // namespace anygemm::host::tune
