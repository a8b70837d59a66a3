// Runs of nodes that more than one fusion looks for.
#pragma once

#include <cstddef>
#include <optional>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {

// rowwise.cpp
Norm norm_at(const Graph& graph, size_t index);

// The MUL of the experts' results by their weights, an ADD for each expert but the first, and perhaps the ADD
// of a residual.
struct ExpertMix {
  const ggml_tensor* experts;
  View weights, residual, result;
  size_t nodes;
};

// experts.cpp
std::optional<ExpertMix> expert_mix_at(const Graph& graph, size_t index);

}  // namespace anygemm::plugin
