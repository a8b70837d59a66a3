#include "backend/ggml/graph/lowering.h"

#include <algorithm>
#include <span>
#include <string>

#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

size_t lower_node(Lowering& lowering, size_t index) {
  const Operation& operation = *operation_of(lowering.graph.nodes()[index]);
  for (Lower* fuse : operation.fusions) {
    const size_t count = fuse != nullptr ? fuse(lowering, index) : 0;
    if (count != 0) return count;
  }
  return operation.lower(lowering, index);
}

// As "RMS_NORM+MUL: norm-0, attn_norm-0".
std::string label_of(std::span<const ggml_tensor* const> nodes) {
  std::string operations;
  std::string names;
  for (const ggml_tensor* node : nodes) {
    names.append(operations.empty() ? ": " : ", ").append(ggml_get_name(node));
    operations.append(operations.empty() ? "" : "+").append(ggml_op_desc(node));
  }
  return operations + names;
}

[[noreturn]] void refuse(const ggml_tensor* node, const std::string& fault) {
  const std::string message = std::string(ggml_op_desc(node)) + " for " + ggml_get_name(node) + fault;
  throw Error(ANYGEMM_UNSUPPORTED, message.c_str());
}

void check_support(const Lowering& lowering, const ggml_tensor* node) {
  const bool is_supported = supports(node, lowering.builder.facts());
  const uint32_t level = is_supported ? highest_level(node) : uint32_t{ANYGEMM_DETERMINISM_RUN};
  if (level < lowering.determinism) {
    refuse(node, std::string(" cannot keep ANYGEMM_DETERMINISM=")
                     .append(kLevelNames.at(lowering.determinism))
                     .append("; the highest level for it is ")
                     .append(kLevelNames.at(level)));
  }
  if (!is_supported) refuse(node, " is not supported with these types and shapes");
}

// Returns how many nodes it has lowered.
size_t lower_from(Lowering& lowering, size_t index) {
  const std::span nodes(lowering.graph.nodes());
  const size_t first_command = lowering.builder.command_count();
  const size_t count = lower_node(lowering, index);
  lowering.builder.name_since(first_command, nodes[index],
                              lowering.is_traced ? label_of(nodes.subspan(index, count)) : "");
  return count;
}

}  // namespace

bool is_addressable(const ggml_tensor* node) {
  const auto fits = [](const ggml_tensor* tensor) {
    return tensor == nullptr ||
           (ggml_nbytes(tensor) <= UINT32_MAX - 0xffff && tensor->ne[0] <= INT32_MAX / 4);
  };
  return fits(node) && std::ranges::all_of(node->src, fits);
}

bool supports(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  if (is_idle(node)) return true;
  const Operation* operation = operation_of(node);
  const auto is_absent = [](const ggml_tensor* source) { return source == nullptr; };
  return operation != nullptr &&
         std::ranges::all_of(std::span(node->src).subspan(operation->sources), is_absent) &&
         (operation->has_wide_sizes || is_addressable(node)) && operation->supports(node, facts);
}

Program lower(Lowering& lowering) {
  // Whether each weight stays packed is settled before any command relies on it.
  for (const ggml_tensor* node : lowering.graph.nodes()) {
    check_support(lowering, node);
    const auto use = [&](const ggml_tensor* tensor, bool may_be_packed) {
      if (tensor == nullptr || ggml_is_empty(tensor)) return;
      const Storage* storage = Storage::of(tensor);
      // During a warm-up only the weights have their memory.
      if (storage == nullptr && lowering.builder.is_warming_up()) return;
      if (storage == nullptr || storage->gpu.get() != &lowering.gpu)
        refuse(node, " has a tensor that is not in this device's memory");
      if (!may_be_packed || !lowering.weights.is_as_packed(tensor)) lowering.weights.keep_plain(tensor);
    };
    use(node, false);
    use(node->src[0], reads_packed_weights(node));
    for (const ggml_tensor* source : std::span(node->src).subspan(1)) use(source, false);
  }
  for (size_t index = 0; index < lowering.graph.nodes().size();) index += lower_from(lowering, index);
  return lowering.builder.finish();
}

Program lower_again(Lowering& lowering, Programs::Relative relative) {
  const auto is_resized = [&](const ggml_tensor* tensor) {
    return std::ranges::binary_search(relative.resized, tensor);
  };
  size_t index = 0;
  for (Command& command : lowering.builder.take_over(std::move(relative.program))) {
    if (std::ranges::none_of(command.node->src, is_resized)) {
      lowering.builder.place(std::move(command));
      continue;
    }
    while (lowering.graph.nodes().at(index) != command.node) ++index;
    check_support(lowering, command.node);
    for (const ggml_tensor* source : command.node->src) {
      if (source != nullptr) lowering.weights.keep_plain(source);
    }
    lower_from(lowering, index);
  }
  return lowering.builder.finish();
}

}  // namespace anygemm::plugin
