#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "host/runtime/vulkan.h"

namespace anygemm::host {

class PipelineStore;

struct Statistic {
  std::string name;  // The driver's own, such as "Register Count" or "Spilled VGPRs".
  double value = 0;
};

struct PipelineStatistics {
  std::string module;
  std::vector<Statistic> statistics;
};

// A plan with its pipelines compiled. It is immutable and keeps its pipelines alive, even past its Context.
class PreparedProduct {
 public:
  PreparedProduct(std::shared_ptr<PipelineStore> store, const Problem& problem, PlanOptions options,
                  Plan plan);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const PlanOptions& options() const { return options_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }

  // Both check their arguments first, and record nothing if they throw. They compile nothing, allocate
  // nothing and take no lock. They replace the bound compute pipeline and the push constants.
  void record(VkCommandBuffer commands, const Operands& operands) const;
  void record_slice(size_t slice, VkCommandBuffer commands, const Operands& operands) const;

  // One entry a pipeline. Empty unless the context captures statistics.
  [[nodiscard]] std::vector<PipelineStatistics> statistics() const;

  [[nodiscard]] bool uses(const PipelineStore& store) const { return store_.get() == &store; }

 private:
  void record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                         const Operands& operands) const;

  std::shared_ptr<PipelineStore> store_;
  Problem problem_;
  PlanOptions options_;
  Plan plan_;
  std::vector<VkPipeline> pipelines_;  // In the order of Plan::pipelines.
};

}  // namespace anygemm::host
