#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/ggml/backend/weights.h"
#include "backend/ggml/graph/builder.h"
#include "backend/ggml/graph/graph.h"

// From ggml's nodes to a program's steps. For each kind of node, supports_* judges by types, shapes and
// strides alone. lower_* adds the steps for the node at an index, and returns the number of nodes that they
// compute: more than one if the next ones were fused in.
namespace anygemm::plugin {

// The workgroup of most kernels: what the baseline device allows.
inline constexpr uint32_t kThreads = 128;

// Activations that were packed for one product, and may serve the next.
struct PackedActivations {
  const ggml_tensor* first_product;
  size_t first_index;
  size_t step;
  Range range;
  anygemm_matrix matrix;
};

struct Lowering {
  const Gpu& gpu;
  const Graph& graph;
  Builder& builder;
  Plans& plans;
  Weights& weights;
  uint32_t determinism;
  std::optional<PackedActivations> activations;
};

// The plugin's kernels count bytes in 32 bits, and index a row with 31.
bool is_addressable(const ggml_tensor* node);
bool supports(const ggml_tensor* node, const anygemm_shader_facts& facts);
// Throws ANYGEMM_UNSUPPORTED for a node that `supports` refuses.
Program lower(Lowering& lowering);

// products.cpp
bool supports_product(const ggml_tensor* node);
// The node can take its first operand packed.
bool reads_packed_weights(const ggml_tensor* node);
size_t lower_product(Lowering& lowering, size_t index);
// The same, with `a` as its first operand.
size_t add_product(Lowering& lowering, size_t index, const View& a);

// elementwise.cpp
bool supports_map(const ggml_tensor* node);
size_t lower_map(Lowering& lowering, size_t index);
bool supports_copy(const ggml_tensor* node);
size_t lower_copy(Lowering& lowering, size_t index);
bool supports_indexed_rows(const ggml_tensor* node);
size_t lower_indexed_rows(Lowering& lowering, size_t index);
void add_copy(Builder& builder, const View& source, const View& target);

// rowwise.cpp
bool supports_norm(const ggml_tensor* node);
size_t lower_norm(Lowering& lowering, size_t index);
bool supports_rope(const ggml_tensor* node);
size_t lower_rope(Lowering& lowering, size_t index);
bool supports_softmax(const ggml_tensor* node);
size_t lower_softmax(Lowering& lowering, size_t index);
// `flags` is empty, or has a word for each column: a row that can see a flagged one becomes NaN.
void add_softmax(Builder& builder, const ggml_tensor* node, const View& flags);

// experts.cpp. The two fusions return 0 if the nodes are not theirs.
bool supports_sort(const ggml_tensor* node);
size_t lower_sort(Lowering& lowering, size_t index);
size_t fuse_router(Lowering& lowering, size_t index);
size_t fuse_expert_mix(Lowering& lowering, size_t index);

// attention.cpp
bool supports_attention(const ggml_tensor* node, const anygemm_shader_facts& facts);
size_t lower_attention(Lowering& lowering, size_t index);

// unfused_attention.cpp. The last two return 0 if the nodes are not theirs.
bool weighs_masked_values(const ggml_tensor* product);
size_t lower_value_product(Lowering& lowering, size_t index);
size_t fuse_value_product(Lowering& lowering, size_t index);

// A kernel in which each invocation reads its elements before it writes them can go from one to the other.
inline bool is_in_place_or_apart(const View& source, const View& target) {
  return !source.range().overlaps(target.range()) ||
         (source.address == target.address && source.type == target.type && source.stride == target.stride);
}

// An empty view for an absent operand.
inline View optional_view(const ggml_tensor* tensor) { return tensor != nullptr ? View(tensor) : View(); }

// For a type that supports_* has accepted.
inline uint32_t type_constant(const View& view) { return kernel_type(view.type).value_or(0); }

}  // namespace anygemm::plugin
