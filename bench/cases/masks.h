// The features that --mask can take away from a device. The cost model's measurements name them too.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "host/device/facts.h"

namespace anygemm::bench {

inline constexpr const char* kMatrixUnits = "matrix-units";
inline constexpr const char* kFlexibleShapes = "flexible-shapes";
inline constexpr const char* kDotProduct = "dot-product";

inline void apply_mask(std::string_view name, host::DeviceFacts& facts) {
  if (name == kDotProduct) {
    facts.int8_dot_product = facts.f16_dot_product = false;
  } else if (name == kMatrixUnits || name == kFlexibleShapes) {
    facts.flexible_matrix_shapes = false;
    if (name == kMatrixUnits) facts.matrix_shapes.clear();
  } else {
    throw std::invalid_argument("there is no mask named " + std::string(name));
  }
}

}  // namespace anygemm::bench
