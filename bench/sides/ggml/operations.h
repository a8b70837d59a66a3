// The benchmark's operations as ggml's tensors. Like server.cpp, it must suit any version of ggml.
#pragma once

#include <ggml.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "bench/sides/ggml/protocol.h"

namespace anygemm::bench::ggml {

inline constexpr size_t kMostWeightTensors = 2;
// An attention has two inputs, six views and its result.
inline constexpr size_t kMostTensorsOfRun = 9;

using Tensors = std::vector<ggml_tensor*>;

// Builds one operation's tensors, for whichever context they are wanted in.
class GgmlOperation {
 public:
  virtual ~GgmlOperation() = default;

  [[nodiscard]] virtual Tensors new_weights(ggml_context* context) const = 0;
  // The other inputs, in the order in which their bytes arrive.
  [[nodiscard]] virtual Tensors new_inputs(ggml_context* context) const = 0;
  [[nodiscard]] virtual size_t input_count() const = 0;
  // Those of them that one run of a burst reads.
  [[nodiscard]] virtual Tensors inputs_of_run(const Tensors& inputs, size_t /*run*/) const { return inputs; }
  [[nodiscard]] virtual ggml_tensor* apply(ggml_context* context, const Tensors& weights,
                                           const Tensors& inputs) const = 0;
};

std::unique_ptr<GgmlOperation> operation_of(const PeerRequest& request);

}  // namespace anygemm::bench::ggml
