// Prepares a graph for fusions, before ggml gives the nodes their memory.
#pragma once

#include <ggml-impl.h>

#include <functional>

namespace anygemm::plugin {

// Moves the nodes of a fusion next to each other.
void reorder_for_fusions(ggml_cgraph& graph);

// A fusion reads its inputs while it writes its result, so the result must not get their memory. Calls
// keep(tensor, until) for each input that ggml would otherwise take to be finished with.
void keep_inputs_of_fusions(const ggml_cgraph& graph,
                            const std::function<void(ggml_tensor*, ggml_tensor*)>& keep);

}  // namespace anygemm::plugin
