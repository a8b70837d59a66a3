// Prepares a graph for fusions, before ggml gives the nodes their memory.
#pragma once

#include <ggml-impl.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "backend/ggml/graph/graph.h"

namespace anygemm::plugin {

// Moves GEMMs of the same activations next to each other.
inline void gather_sibling_gemms(ggml_cgraph& graph) {
  constexpr size_t kReach = 24;
  const std::span<ggml_tensor*> nodes(graph.nodes, graph.n_nodes);
  const auto is_linear = [](const ggml_tensor* node) {
    return node->op == GGML_OP_MUL_MAT && node->src[0]->op == GGML_OP_NONE;
  };
  // A GEMM keeps its bias behind it, where it can be fused.
  const auto end_of = [&](size_t gemm) {
    const ggml_tensor* next = gemm + 1 < nodes.size() ? nodes[gemm + 1] : nullptr;
    const bool is_bias = next != nullptr && next->op == GGML_OP_ADD && next->src[0] == nodes[gemm] &&
                         next->src[1]->op == GGML_OP_NONE;
    return gemm + (is_bias ? 2 : 1);
  };
  for (size_t first = 0; first < nodes.size(); ++first) {
    if (!is_linear(nodes[first])) continue;
    const size_t place = end_of(first);
    for (size_t later = place; later < std::min(nodes.size(), place + kReach); ++later) {
      if (is_linear(nodes[later]) && nodes[later]->src[1] == nodes[first]->src[1]) {
        std::rotate(nodes.begin() + place, nodes.begin() + later, nodes.begin() + end_of(later));
        break;
      }
      // A node that works in place may change what the GEMM reads.
      if (nodes[later]->view_src != nullptr && !is_idle(nodes[later])) break;
    }
  }
}

// A fusion reads the experts' inputs while it writes their mix, so the mix must not get their memory. Calls
// keep(tensor, until) for each.
template <typename Keep>
void keep_inputs_of_experts(const ggml_cgraph& graph, const Keep& keep) {
  ggml_tensor* weighted = nullptr;
  for (ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) {
    if (is_idle(node)) continue;
    if (weighted != nullptr && node->op == GGML_OP_ADD) {
      for (ggml_tensor* input : {weighted->src[0]->src[1], weighted->src[0]->src[2], weighted->src[1]})
        keep(input->view_src != nullptr ? input->view_src : input, node);
    }
    weighted = node->op == GGML_OP_MUL && node->src[0]->op == GGML_OP_MUL_MAT_ID ? node : nullptr;
  }
}

}  // namespace anygemm::plugin
