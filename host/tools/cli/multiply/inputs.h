#pragma once

#include <map>

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/arrays/array.h"
#include "host/tools/cli/commands.h"

// Turns the arrays of `anygemm multiply` into a Problem and its operands in the host's memory.

namespace anygemm::host {

// A valid problem, its inputs in memory, and room for its result.
struct LoadedGemm {
  Problem problem;
  std::map<Operand, Array> inputs{};
  Array result{};

  [[nodiscard]] Operands operands() const;
};

// Checks every header and shape before it reads any data. If an input or the output is f64, every input
// is widened to f64, and so is `result`.
LoadedGemm load_gemm(const MultiplyRequest& request);

}  // namespace anygemm::host
