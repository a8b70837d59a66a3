#include "backend/ggml/backend/refusals.h"

#include "backend/ggml/backend/log.h"

namespace anygemm::plugin {

void Refusals::report(const std::string& device, const ggml_tensor* node) {
  std::string kind = ggml_op_desc(node);
  const char* separator = " of ";
  for (const ggml_tensor* source : node->src) {
    if (source == nullptr) continue;
    kind.append(separator).append(ggml_type_name(source->type));
    separator = ", ";
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!reported_.insert(kind).second) return;
  }
  // The nodes by which llama.cpp asks where weights can go have no names, but the weights have.
  std::string name = ggml_get_name(node);
  for (const ggml_tensor* source : node->src) {
    if (source == nullptr) continue;
    const std::string own = ggml_get_name(source);
    if (name.empty() || own.ends_with(".weight")) name = own;
  }
  log(GGML_LOG_LEVEL_WARN, device + " does not support " + kind + " as in '" + name +
                               "', so that and any like it will run on the CPU, which is much slower");
}

}  // namespace anygemm::plugin
