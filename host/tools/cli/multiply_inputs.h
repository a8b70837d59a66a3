#pragma once

#include <map>

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/array.h"
#include "host/tools/cli/commands.h"

namespace anygemm::host {

// A valid problem, its inputs in memory, and room for its result.
struct LoadedProduct {
  Problem problem;
  std::map<Operand, Array> inputs{};
  Array result{};

  [[nodiscard]] Operands operands() const;
};

// Checks every header and shape before it reads any data. If an input or the output is f64, every input
// is widened to f64, and so is `result`.
LoadedProduct load_product(const MultiplyRequest& request);

}  // namespace anygemm::host
