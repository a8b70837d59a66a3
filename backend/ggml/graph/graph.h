// The nodes of a ggml graph that are to be computed, and what a fusion must know of them.
#pragma once

#include <ggml-impl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace anygemm::plugin {

inline bool is_view(const ggml_tensor* node) {
  return node->op == GGML_OP_VIEW || node->op == GGML_OP_RESHAPE || node->op == GGML_OP_PERMUTE ||
         node->op == GGML_OP_TRANSPOSE;
}

// Whether the node computes nothing: it is a leaf, a view or empty.
inline bool is_idle(const ggml_tensor* node) {
  return node->op == GGML_OP_NONE || is_view(node) || ggml_is_empty(node);
}

// How many nodes read the tensor in the whole graph, of which this may be a split, as it was built. Negative
// if ggml does not say.
inline int32_t reader_count(const ggml_cgraph& graph, const ggml_tensor* tensor) {
  const ggml_hash_set& known = graph.visited_hash_set;
  if (graph.use_counts == nullptr || known.size == 0) return -1;
  const size_t slot = ggml_hash_find(&known, tensor);
  return slot != GGML_HASHSET_FULL && ggml_bitset_get(known.used, slot) ? graph.use_counts[slot] : -1;
}

class Graph {
 public:
  explicit Graph(const ggml_cgraph& graph) : graph_(graph) {
    for (int index = 0; index < graph.n_nodes; ++index) {
      const ggml_tensor* node = graph.nodes[index];
      if (!is_idle(node) && (node->flags & GGML_TENSOR_FLAG_COMPUTE) != 0) nodes_.push_back(node);
      for (const ggml_tensor* source : node->src) {
        if (source != nullptr) uses_.emplace_back(source, node);
      }
    }
    std::ranges::sort(uses_);
  }

  [[nodiscard]] const std::vector<const ggml_tensor*>& nodes() const { return nodes_; }
  // Null unless there is such a node, with that operation.
  [[nodiscard]] const ggml_tensor* at(size_t index, ggml_op op) const {
    return index < nodes_.size() && nodes_[index]->op == op ? nodes_[index] : nullptr;
  }

  // Whether exactly `readers` nodes of the whole graph, of which this may be a split, read the tensor, and
  // nothing else can. The result of a node that works in place can also be read through the tensor that it
  // changes.
  [[nodiscard]] bool is_private(const ggml_tensor* tensor, int32_t readers = 1) const {
    if ((tensor->flags & GGML_TENSOR_FLAG_OUTPUT) != 0 || (tensor->view_src != nullptr && !is_idle(tensor)))
      return false;
    // ggml's counts are those of the graph as it was built, and a source may have been edited since.
    if (std::ssize(uses_of(tensor)) > readers) return false;
    return reader_count(graph_, tensor) == readers;
  }

  // Whether `operand` is `node`, or all of it in another shape, and is its only use. `node` then need not be
  // stored.
  [[nodiscard]] bool feeds(const ggml_tensor* node, const ggml_tensor* operand) const {
    for (; operand != node; operand = operand->src[0]) {
      const bool is_all = (operand->op == GGML_OP_RESHAPE || operand->op == GGML_OP_VIEW) &&
                          operand->data == node->data && ggml_is_contiguous(operand) &&
                          ggml_nelements(operand) == ggml_nelements(node);
      if (!is_all || !is_private(operand)) return false;
    }
    return is_private(node);
  }

  // The same, but that views with no elements may also be taken of the node.
  [[nodiscard]] bool feeds_but_for_empty_views(const ggml_tensor* node, const ggml_tensor* operand) const {
    const std::vector<const ggml_tensor*> readers = readers_of(node);
    const auto count = static_cast<int32_t>(readers.size());
    const auto is_spare = [](const ggml_tensor* reader) { return is_view(reader) && ggml_is_empty(reader); };
    const auto used = std::ranges::find_if_not(readers, is_spare);
    if (!is_private(node, count) || std::ranges::count_if(readers, is_spare) != count - 1) return false;
    return operand == node || (is_view(*used) && (*used)->data == node->data && ggml_is_contiguous(*used) &&
                               ggml_nelements(*used) == ggml_nelements(node) && feeds(*used, operand));
  }

  // The nodes of this graph, idle ones too, that have the tensor as a source.
  [[nodiscard]] std::vector<const ggml_tensor*> readers_of(const ggml_tensor* tensor) const {
    std::vector<const ggml_tensor*> readers;
    for (const auto& [operand, reader] : uses_of(tensor)) readers.push_back(reader);
    return readers;
  }

  // The other operand of a binary node that `node` feeds, in its own shape. Null if there is none.
  [[nodiscard]] const ggml_tensor* partner(const ggml_tensor* node, const ggml_tensor* binary) const {
    if (binary == nullptr || !ggml_are_same_shape(node, binary) || binary->type != GGML_TYPE_F32)
      return nullptr;
    for (int side = 0; side < 2; ++side) {
      const ggml_tensor* other = binary->src[1 - side];
      if (feeds(node, binary->src[side]) && ggml_are_same_shape(node, binary->src[side]) &&
          other->type == GGML_TYPE_F32 && ggml_is_contiguous(other) && ggml_is_contiguous(binary)) {
        return other;
      }
    }
    return nullptr;
  }

 private:
  using Use = std::pair<const ggml_tensor*, const ggml_tensor*>;  // A source, and the node that reads it.

  [[nodiscard]] std::span<const Use> uses_of(const ggml_tensor* tensor) const {
    const auto found = std::ranges::equal_range(uses_, tensor, {}, &Use::first);
    return {found.begin(), found.end()};
  }

  const ggml_cgraph& graph_;
  std::vector<const ggml_tensor*> nodes_;
  std::vector<Use> uses_;  // Sorted.
};

}  // namespace anygemm::plugin
