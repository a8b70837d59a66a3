// Runs of nodes that more than one fusion looks for.
#pragma once

#include <cstddef>
#include <optional>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {

// norms.cpp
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

// The weights of the chosen experts, as the nodes up to `result` compute them.
struct Routing {
  const ggml_tensor* result = nullptr;
  uint64_t chosen = 0;
  float least_sum = -1;
  float scale = 1;
  bool sorts_logits = false;  // The softmax comes after the choice.
};

// sorting.cpp. Sorts each block of SortKernel::MOST_COLUMNS as the ARGSORT asks, into `order`.
void add_sort(Builder& builder, const View& source, const ggml_tensor* sort, const View& order,
              const Routing& routing);

}  // namespace anygemm::plugin
