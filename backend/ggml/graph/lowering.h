// Lowering turns the nodes of a ggml graph into the commands of a program, through the table in ops/.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "backend/ggml/backend/weights.h"
#include "backend/ggml/graph/builder.h"
#include "backend/ggml/graph/graph.h"
#include "backend/ggml/graph/programs.h"

namespace anygemm::plugin {

inline constexpr std::array<std::string_view, 3> kLevelNames{"run", "batch", "portable"};

// RMS_NORM, and the MUL by a row of weights that follows it, if one does.
struct Norm {
  const ggml_tensor* node;
  const ggml_tensor* result;
  View weights;
};

// A gated product that was left packed for the one GEMM that reads it.
struct PackedActivations {
  const ggml_tensor* reader;
  anygemm_matrix matrix;
  anygemm_span memory;
};

// The state of one graph's lowering.
struct Lowering {
  const Gpu& gpu;
  const Graph& graph;
  Builder& builder;
  Weights& weights;
  uint32_t determinism;
  bool is_traced;
  std::map<const ggml_tensor*, Norm> norms;  // Those that were left to their readers, by their results.
  std::optional<PackedActivations> packed;
  std::map<const ggml_tensor*, const ggml_tensor*> gathers;  // GET_ROWS that were left to a reader, by that.
};

// The plugin's kernels count bytes in 32 bits, and index a row with 31.
bool is_addressable(const ggml_tensor* node);
bool supports(const ggml_tensor* node, const anygemm_shader_facts& facts);
// Throws ANYGEMM_UNSUPPORTED for a node that `supports` refuses, or that cannot keep the level of
// determinism.
Program lower(Lowering& lowering);
// Lowers only the attention whose tensors were resized, and keeps the relative's other commands.
Program lower_again(Lowering& lowering, Programs::Relative relative);

// Whether `target` may be written while `source` is read, by a kernel in which each invocation reads its own
// elements before it writes them.
inline bool is_in_place_or_apart(const View& source, const View& target) {
  return !source.range().overlaps(target.range()) ||
         (source.address == target.address && source.type == target.type && source.stride == target.stride);
}

// An empty view for an absent operand.
inline View optional_view(const ggml_tensor* tensor) { return tensor != nullptr ? View(tensor) : View(); }

inline bool is_all_f32(const ggml_tensor* node) {
  return node->type == GGML_TYPE_F32 && std::ranges::all_of(node->src, [](const ggml_tensor* source) {
           return source == nullptr || source->type == GGML_TYPE_F32;
         });
}

// For a type that the operation's `supports` has accepted.
inline uint32_t type_constant(const View& view) { return kernel_type(view.type).value_or(0); }

}  // namespace anygemm::plugin
