#include "backend/ggml/graph/reorder.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "backend/ggml/graph/graph.h"

namespace anygemm::plugin {
namespace {

using Nodes = std::span<ggml_tensor*>;

// In a delta net, most of the layer lies between two products of the same activations.
constexpr size_t kReach = 64;

template <typename Tensor>
Tensor* owner_of(Tensor* tensor) {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

// Whether `node` works in place on something that `reader` reads, so that the two must keep their order.
bool changes_source_of(const ggml_tensor* node, const ggml_tensor* reader) {
  return node->view_src != nullptr && !is_idle(node) &&
         std::ranges::any_of(reader->src, [&](const ggml_tensor* source) {
           return source != nullptr && owner_of(source) == node->view_src;
         });
}

// Moves the nodes from `first` to `end` up to `place`, unless one of them depends on a node in between.
void move_up(Nodes nodes, size_t place, size_t first, size_t end) {
  const Nodes passed = nodes.subspan(place, first - place);
  for (const ggml_tensor* moved : nodes.subspan(first, end - first)) {
    const auto must_precede = [&](const ggml_tensor* node) {
      return changes_source_of(node, moved) || std::ranges::find(moved->src, node) != std::end(moved->src);
    };
    if (moved->view_src != nullptr || std::ranges::any_of(passed, must_precede)) return;
  }
  std::rotate(passed.begin(), passed.end(), passed.end() + static_cast<ptrdiff_t>(end - first));
}

// The index after a node and the ADD of its bias, if it has one.
size_t end_with_bias(Nodes nodes, size_t index) {
  const ggml_tensor* next = index + 1 < nodes.size() ? nodes[index + 1] : nullptr;
  const bool is_bias = next != nullptr && next->op == GGML_OP_ADD && next->src[0] == nodes[index] &&
                       next->src[1]->op == GGML_OP_NONE;
  return index + (is_bias ? 2 : 1);
}

// The same, with the activation after those.
size_t end_with_activation(Nodes nodes, size_t index) {
  const size_t end = end_with_bias(nodes, index);
  return end < nodes.size() && nodes[end]->op == GGML_OP_UNARY && nodes[end]->src[0] == nodes[end - 1]
             ? end + 1
             : end;
}

bool is_product_of_weights(const ggml_tensor* node) {
  return node->op == GGML_OP_MUL_MAT && node->src[0]->op == GGML_OP_NONE;
}

void fetch_sibling(Nodes nodes, size_t product) {
  const size_t place = end_with_bias(nodes, product);
  for (size_t later = place; later < std::min(nodes.size(), place + kReach); ++later) {
    if (is_product_of_weights(nodes[later]) && nodes[later]->src[1] == nodes[product]->src[1])
      return move_up(nodes, place, later, end_with_bias(nodes, later));
  }
}

// The SSM_CONV goes behind the last CPY that saves a part of its input.
void fetch_convolution(Nodes nodes, size_t concat) {
  size_t place = concat + 1;
  for (size_t later = place; later < std::min(nodes.size(), concat + kReach); ++later) {
    const ggml_tensor* node = nodes[later];
    if (node->op == GGML_OP_CPY && node->src[0]->view_src == nodes[concat]) place = later + 1;
    if (node->op == GGML_OP_SSM_CONV && node->src[0] == nodes[concat])
      return move_up(nodes, place, later, end_with_activation(nodes, later));
  }
}

}  // namespace

void reorder_for_fusions(ggml_cgraph& graph) {
  const Nodes nodes(graph.nodes, graph.n_nodes);
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (is_product_of_weights(nodes[index])) fetch_sibling(nodes, index);
    if (nodes[index]->op == GGML_OP_CONCAT) fetch_convolution(nodes, index);
  }
}

void keep_inputs_of_fusions(const ggml_cgraph& graph,
                            const std::function<void(ggml_tensor*, ggml_tensor*)>& keep) {
  const Nodes nodes(graph.nodes, graph.n_nodes);
  ggml_tensor* weighted = nullptr;
  const auto experts_of = [](ggml_tensor* tensor) {
    return tensor->op == GGML_OP_ADD_ID ? tensor->src[0] : tensor;
  };
  for (ggml_tensor* node : nodes) {
    if (is_idle(node)) continue;
    if (weighted != nullptr && node->op == GGML_OP_ADD) {
      const ggml_tensor* experts = experts_of(weighted->src[0]);
      for (ggml_tensor* input : {experts->src[1], experts->src[2], weighted->src[1]})
        keep(owner_of(input), node);
    }
    weighted = node->op == GGML_OP_MUL && experts_of(node->src[0])->op == GGML_OP_MUL_MAT_ID ? node : nullptr;
    if (node->op == GGML_OP_SSM_CONV && node->src[0]->op == GGML_OP_CONCAT) {
      for (ggml_tensor* input : std::span(node->src[0]->src).first(2)) keep(owner_of(input), node);
    }
  }
}

}  // namespace anygemm::plugin
