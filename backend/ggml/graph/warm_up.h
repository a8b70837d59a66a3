// Compiles a model's pipelines while it loads, on all cores, so that no batch size or context length stalls
// later.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/ggml/graph/plan_cache.h"

namespace anygemm::plugin {

// It collects the requests of a graph that is lowered only for this. llama.cpp first builds the largest graph
// that it will run, so each request stands for all the rungs up to its own. Kernels are chosen by the request
// alone, so no bit of a result depends on whether this has run.
class WarmUp {
 public:
  explicit WarmUp(PlanCache& plans) : plans_(plans) {}

  void add(const FusionRequest& request);
  void add(const anygemm_problem& problem);
  void add(const anygemm_attention& attention);
  void add(const anygemm_convolution& convolution);
  void add(const KernelRequest& request);

  // A request that cannot be planned is passed over. It fails again, with its message, if it is ever made.
  void compile();

 private:
  PlanCache& plans_;
  std::map<std::string, std::function<void()>> jobs_;
  std::optional<FusionRequest> gate_;  // The last request, if the next takes its result.
};

}  // namespace anygemm::plugin
