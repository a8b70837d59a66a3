// The ggml operations that the plugin computes. Each is one row of the table in operations.cpp, which names
// the functions that are declared here. See docs/internals/adding-a-ggml-operation.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {

// Judges a node by its types, shapes, strides and parameters alone. Its tensors may have no memory yet.
using Supports = bool(const ggml_tensor* node, const anygemm_shader_facts& facts);
// Adds the commands for the node at `index`, and returns how many nodes from there on they compute. A fusion
// returns 0, having added nothing, if the nodes are not its pattern.
using Lower = size_t(Lowering& lowering, size_t index);

struct Operation {
  // As ggml_op_desc gives it. ggml's versions have different sets of operations, and number them differently.
  std::string_view name;
  // Later versions of ggml add sources, which must not be ignored. A node with more is refused.
  size_t sources;
  Supports* supports;
  Lower* lower;
  uint32_t variant = 0;             // What a kernel that serves several rows does for this one.
  std::array<Lower*, 4> fusions{};  // Tried in order, before `lower`.
  bool has_wide_sizes = false;      // It takes tensors of 4 GiB and more.
};

// Null if the table has no row for the node.
const Operation* operation_of(const ggml_tensor* node);

// attention.cpp
Supports supports_attention;
Lower lower_attention;

// convolution.cpp
Supports supports_convolution, supports_unfold;
Lower lower_convolution, lower_unfold, fuse_unfold_and_product;

// copies.cpp
Supports supports_copy, supports_same_bits, supports_shift, supports_indexed_rows;
Lower lower_copy, lower_repeat, lower_concat, lower_part, lower_shift, lower_indexed_rows;

// elementwise.cpp
Supports supports_map;
Lower lower_map, lower_scale, fuse_function_and_product;

// experts.cpp
Supports supports_add_id;
Lower lower_add_id, fuse_router, fuse_router_of_logits, fuse_expert_mix;

// gemm.cpp
Supports supports_gemm, supports_outer_product;
Lower lower_gemm, lower_outer_product;
// Whether the node can take its first source packed.
bool reads_packed_weights(const ggml_tensor* node);
// lower_gemm, with `a` in place of the first source.
size_t add_gemm(Lowering& lowering, size_t index, const View& a);
// d = a b, in the terms of MUL_MAT, for operands that as_left() and as_right() can describe.
void add_product(Lowering& lowering, const View& a, const View& b, const View& d);

// hadamard.cpp
Lower transform_by_hadamard;
bool has_hadamard_hint(const ggml_tensor* node);

// images.cpp
Supports supports_pool, supports_resample;
Lower lower_pool, lower_resample;

// indexer.cpp
Supports supports_indexer, supports_sparse_mask;
Lower lower_indexer, lower_sparse_mask;

// levels.cpp. The highest level of determinism that a supported node can keep.
uint32_t highest_level(const ggml_tensor* node);

// linear.cpp
Lower leave_norm_to_products, fuse_linear;

// norms.cpp
Supports supports_norm, supports_long_rows;
Lower lower_norm, lower_long_rows;

// recurrences.cpp
Supports supports_recurrence;
Lower lower_recurrence, leave_state_to_recurrence;

// rope.cpp
Supports supports_rope;
Lower lower_rope, fuse_norm_and_rope;

// short_convolution.cpp
Supports supports_short_convolution;
Lower lower_short_convolution, fuse_concat_and_convolution;

// softmax.cpp
Supports supports_softmax;
Lower lower_softmax;
// `flags` is empty, or has a word for each column: a row that can see a flagged one becomes NaN.
void add_softmax(Builder& builder, const ggml_tensor* node, const View& flags);

// sorting.cpp
Supports supports_sort, supports_top_k;
Lower lower_sort, lower_top_k;

// streams.cpp
Supports supports_sinkhorn, supports_streams;
Lower lower_sinkhorn, lower_merge_of_streams, lower_update_of_streams;

// token_product.cpp
Lower multiply_over_tokens;

// transposed_convolution.cpp
Supports supports_fold, supports_transposed_convolution;
Lower lower_fold, lower_transposed_convolution;

// triangular.cpp
Supports supports_cumulative_sum, supports_solve;
Lower lower_cumulative_sum, lower_solve;

// unfused_attention.cpp
Lower skip_masked_values, fuse_softmax_and_values;
// Whether the node multiplies attention's values by the result of a masked softmax.
bool weighs_masked_values(const ggml_tensor* gemm);

}  // namespace anygemm::plugin
