// A copy of a graph as it was when it was lowered, by which later edits are noticed. The graph's uid does not
// show them: it stays the same when an application edits the tensors.
#pragma once

#include <ggml-impl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace anygemm::plugin {

class Snapshot {
 public:
  explicit Snapshot(const ggml_cgraph& graph);

  [[nodiscard]] bool matches(const ggml_cgraph& graph) const;
  // For a graph of the same nodes. Those outside it, which its scheduler gave to other backends, count too.
  [[nodiscard]] bool has_readers_of(const ggml_cgraph& graph) const;
  // For a graph that has been built anew in the same place: its tensors that have other extents or strides,
  // sorted. Nothing if it differs in any other way, or if a tensor has other readers.
  [[nodiscard]] std::optional<std::vector<const ggml_tensor*>> resized_in(const ggml_cgraph& graph) const;

 private:
  // Everything that says what to compute, and where, comes before the name.
  static constexpr size_t kFieldBytes = offsetof(ggml_tensor, name);
  static_assert(offsetof(ggml_tensor, data) < kFieldBytes && offsetof(ggml_tensor, op_params) < kFieldBytes);

  struct Entry {
    const ggml_tensor* tensor;
    std::array<std::byte, kFieldBytes> fields;
  };

  std::vector<const ggml_tensor*> nodes_;
  std::vector<int32_t> readers_;  // Of each node, in the whole graph.
  // A tensor comes after one that points to it, so none that may have been freed is ever compared.
  std::vector<Entry> entries_;
};

}  // namespace anygemm::plugin
