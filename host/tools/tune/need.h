#pragma once

#include <functional>
#include <string>

#include "host/ops/tuning/any_shape.h"

namespace anygemm::host::tune {

// The splits of an entry that a program would follow. With `none`, it works out its own.
enum class Splits { all, without_tail, none };

// A shape for which a program looks up the tuning table.
struct Need {
  AnyShape shape;
  double share = 0;       // Of the program's time, by the planner's estimates.
  std::string incumbent;  // The kernel that it gets today.
  // Whether the program would follow an entry with this kernel. Empty if it would follow any.
  std::function<bool(const std::string& kernel)> takes{};
  Splits splits = Splits::all;
};

}  // namespace anygemm::host::tune
