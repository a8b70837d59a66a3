// A copy of a graph as it was when it was lowered, by which later edits are noticed. The graph's uid does not
// show them: it stays the same when an application edits the tensors.
#pragma once

#include <ggml-impl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace anygemm::plugin {

class Snapshot {
 public:
  explicit Snapshot(const ggml_cgraph& graph) : nodes_(graph.nodes, graph.nodes + graph.n_nodes) {
    std::vector<const ggml_tensor*> known = nodes_;
    std::ranges::sort(known);
    const auto add_operand = [&](const ggml_tensor* tensor) {
      if (tensor != nullptr && !std::ranges::binary_search(known, tensor)) add(tensor);
    };
    entries_.reserve(2 * nodes_.size());
    for (const ggml_tensor* node : nodes_) {
      add(node);
      for (const ggml_tensor* source : node->src) add_operand(source);
    }
  }

  // A tensor is compared only after one that points to it, so none that may have been freed is read.
  [[nodiscard]] bool matches(const ggml_cgraph& graph) const {
    return std::ranges::equal(nodes_, std::span(graph.nodes, graph.n_nodes)) &&
           std::ranges::all_of(entries_, [](const Entry& entry) {
             return std::memcmp(entry.fields.data(), entry.tensor, entry.fields.size()) == 0;
           });
  }

 private:
  // Everything that says what to compute, and where, comes before the name.
  static constexpr size_t kFieldBytes = offsetof(ggml_tensor, name);
  static_assert(offsetof(ggml_tensor, data) < kFieldBytes && offsetof(ggml_tensor, op_params) < kFieldBytes);

  struct Entry {
    const void* tensor;
    std::array<std::byte, kFieldBytes> fields;
  };

  void add(const ggml_tensor* tensor) {
    Entry& entry = entries_.emplace_back(Entry{tensor, {}});
    std::memcpy(entry.fields.data(), tensor, kFieldBytes);
  }

  std::vector<const ggml_tensor*> nodes_;
  std::vector<Entry> entries_;
};

}  // namespace anygemm::plugin
