#include "backend/ggml/graph/programs.h"

#include <algorithm>
#include <span>
#include <utility>

#include "backend/ggml/graph/graph.h"

namespace anygemm::plugin {
namespace {

// The limit for all kept programs together. A model whose layers are shared with the CPU has hundreds of
// small ones.
constexpr size_t kMostKeptCommands = 16384;

// Only ggml's scheduler gives a graph a uid. Any other is known by where its first node lies.
uint64_t key_of(const ggml_cgraph& graph) {
  return graph.uid != 0 || graph.n_nodes == 0 ? graph.uid : reinterpret_cast<uintptr_t>(graph.nodes[0]);
}

// Attention takes part in no fusion, so no other command depends on its sizes.
bool only_attention_reads(const ggml_cgraph& graph, const std::vector<const ggml_tensor*>& resized) {
  const auto is_resized = [&](const ggml_tensor* tensor) {
    return std::ranges::binary_search(resized, tensor);
  };
  return std::ranges::all_of(std::span(graph.nodes, graph.n_nodes), [&](const ggml_tensor* node) {
    if (is_view(node)) return true;
    return !is_resized(node) &&
           (node->op == GGML_OP_FLASH_ATTN_EXT || std::ranges::none_of(node->src, is_resized));
  });
}

}  // namespace

KeptProgram* Programs::find(const ggml_cgraph& graph) {
  const auto found = kept_.find(key_of(graph));
  if (found == kept_.end() || !found->second.graph.matches(graph)) return nullptr;
  return graph.uid != 0 || found->second.graph.has_readers_of(graph) ? &found->second : nullptr;
}

std::optional<Programs::Relative> Programs::take_relative(const ggml_cgraph& graph) {
  for (auto entry = kept_.begin(); graph.uid != 0 && entry != kept_.end(); ++entry) {
    std::optional<std::vector<const ggml_tensor*>> resized = entry->second.graph.resized_in(graph);
    if (!resized || !only_attention_reads(graph, *resized)) continue;
    Relative relative{std::move(entry->second.program), std::move(*resized)};
    kept_.erase(entry);
    return relative;
  }
  return std::nullopt;
}

KeptProgram& Programs::keep(const ggml_cgraph& graph, Program program) {
  size_t commands = program.commands.size();
  for (const auto& [key, kept] : kept_) commands += kept.program.commands.size() + 1;
  if (commands > kMostKeptCommands) clear();
  return kept_.insert_or_assign(key_of(graph), KeptProgram{Snapshot(graph), std::move(program), nullptr})
      .first->second;
}

}  // namespace anygemm::plugin
