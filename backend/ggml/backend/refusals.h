// Tells the user what the device cannot compute. ggml's scheduler gives such work to the CPU without a word,
// and llama.cpp still counts its layer as offloaded.
#pragma once

#include <ggml.h>

#include <mutex>
#include <set>
#include <string>

namespace anygemm::plugin {

class Refusals {
 public:
  // Logs a warning, unless there has been one for this operation on these types.
  void report(const std::string& device, const ggml_tensor* node);

 private:
  std::mutex mutex_;
  std::set<std::string> reported_;
};

}  // namespace anygemm::plugin
