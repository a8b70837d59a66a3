// The ggml operations that the plugin computes. Each is one row of the table in operations.cpp, which names
// the functions that are declared here. See docs/internals/adding-a-ggml-operation.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {

// Judges a node by its types, shapes, strides and parameters alone. Its tensors may have no memory yet.
using Supports = bool(const ggml_tensor* node, const anygemm_shader_facts& facts);
// Adds the commands for the node at `index`, and returns how many nodes from there on they compute. A fusion
// returns 0, having added nothing, if the nodes are not its pattern.
using Lower = size_t(Lowering& lowering, size_t index);

// ggml's UNARY and GLU are families, whose member is the node's first parameter.
struct OperationKey {
  constexpr OperationKey(ggml_op plain) : op(plain) {}
  constexpr OperationKey(ggml_unary_op unary) : op(GGML_OP_UNARY), member(unary) {}
  constexpr OperationKey(ggml_glu_op glu) : op(GGML_OP_GLU), member(glu) {}

  ggml_op op;
  int32_t member = -1;
};

struct Operation {
  OperationKey key;
  // Later versions of ggml add sources, which must not be ignored. A node with more is refused.
  size_t sources;
  Supports* supports;
  Lower* lower;
  uint32_t variant = 0;             // What a kernel that serves several rows does for this one.
  std::array<Lower*, 3> fusions{};  // Tried in order, before `lower`.
  bool is_in_library = false;       // The library computes it, so it has 64-bit sizes.
};

// Null if the table has no row for the node.
const Operation* operation_of(const ggml_tensor* node);

// attention.cpp
Supports supports_attention;
Lower lower_attention;

// elementwise.cpp
Supports supports_map, supports_copy, supports_indexed_rows;
Lower lower_map, lower_scale, lower_repeat, lower_copy, lower_indexed_rows;
void add_copy(Builder& builder, const View& source, const View& target);

// experts.cpp
Supports supports_sort;
Lower lower_sort, fuse_router, fuse_expert_mix;

// gemm.cpp
Supports supports_gemm;
Lower lower_gemm;
// Whether the node can take its first source packed.
bool reads_packed_weights(const ggml_tensor* node);
// lower_gemm, with `a` in place of the first source.
size_t add_gemm(Lowering& lowering, size_t index, const View& a);

// hadamard.cpp
Lower transform_by_hadamard;
bool has_hadamard_hint(const ggml_tensor* node);

// linear.cpp
Lower leave_norm_to_products, fuse_linear;

// rowwise.cpp
Supports supports_norm, supports_rope, supports_softmax;
Lower lower_norm, lower_rope, lower_softmax, fuse_norm_and_rope;
// `flags` is empty, or has a word for each column: a row that can see a flagged one becomes NaN.
void add_softmax(Builder& builder, const ggml_tensor* node, const View& flags);

// unfused_attention.cpp
Lower skip_masked_values, fuse_softmax_and_values;
// Whether the node multiplies attention's values by the result of a masked softmax.
bool weighs_masked_values(const ggml_tensor* gemm);

}  // namespace anygemm::plugin
