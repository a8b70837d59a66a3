#include "backend/ggml/graph/snapshot.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "backend/ggml/graph/graph.h"

namespace anygemm::plugin {

Snapshot::Snapshot(const ggml_cgraph& graph) : nodes_(graph.nodes, graph.nodes + graph.n_nodes) {
  std::vector<const ggml_tensor*> known = nodes_;
  std::ranges::sort(known);
  const auto add = [&](const ggml_tensor* tensor) {
    std::memcpy(entries_.emplace_back(Entry{tensor, {}}).fields.data(), tensor, kFieldBytes);
  };
  entries_.reserve(2 * nodes_.size());
  for (const ggml_tensor* node : nodes_) {
    readers_.push_back(reader_count(graph, node));
    add(node);
    for (const ggml_tensor* source : node->src) {
      if (source != nullptr && !std::ranges::binary_search(known, source)) add(source);
    }
  }
}

bool Snapshot::matches(const ggml_cgraph& graph) const {
  return std::ranges::equal(nodes_, std::span(graph.nodes, graph.n_nodes)) &&
         std::ranges::all_of(entries_, [](const Entry& entry) {
           return std::memcmp(entry.fields.data(), entry.tensor, entry.fields.size()) == 0;
         });
}

bool Snapshot::has_readers_of(const ggml_cgraph& graph) const {
  const auto readers = [&](const ggml_tensor* node) { return reader_count(graph, node); };
  return std::ranges::equal(readers_, nodes_, {}, {}, readers);
}

std::optional<std::vector<const ggml_tensor*>> Snapshot::resized_in(const ggml_cgraph& graph) const {
  if (!std::ranges::equal(nodes_, std::span(graph.nodes, graph.n_nodes))) return std::nullopt;
  std::vector<const ggml_tensor*> resized;
  for (const Entry& entry : entries_) {
    if (std::memcmp(entry.fields.data(), entry.tensor, kFieldBytes) == 0) continue;
    ggml_tensor before{};
    std::memcpy(&before, entry.fields.data(), kFieldBytes);
    std::ranges::copy(entry.tensor->ne, std::begin(before.ne));
    std::ranges::copy(entry.tensor->nb, std::begin(before.nb));
    if (std::memcmp(&before, entry.tensor, kFieldBytes) != 0) return std::nullopt;
    resized.push_back(entry.tensor);
  }
  if (!has_readers_of(graph)) return std::nullopt;
  std::ranges::sort(resized);
  return resized;
}

}  // namespace anygemm::plugin
