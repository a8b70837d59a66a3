#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "host/embedded/vulkan.h"
#include "host/ops/gemm/problem.h"
#include "host/ops/request.h"
#include "host/plan/plan.h"

// Records plans into command buffers. This is the only code that binds a pipeline or dispatches one, for
// every operation and for custom kernels.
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
class CompiledPlan {
 public:
  CompiledPlan(std::shared_ptr<PipelineStore> store, Request request, PlanOptions options, Plan plan);
  // Another plan for the same request, which the two then share.
  CompiledPlan(const CompiledPlan& other, PlanOptions options, Plan plan);

  [[nodiscard]] const Request& request() const { return *request_; }
  [[nodiscard]] const PlanOptions& options() const { return options_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }

  // All check their arguments first, and record nothing if they throw. They compile nothing, take no
  // lock, and allocate only to check more than 64 groups. They replace the bound compute pipeline and the
  // push constants. Slice 0 checks all groups, and a later one those that it names.
  void record(VkCommandBuffer commands, const GroupOperands& groups) const;
  void record_slice(uint64_t index, VkCommandBuffer commands, const GroupOperands& groups) const;
  // Some of Plan::dispatches, with a call after each.
  using AfterDispatch = std::function<void(const Dispatch&)>;
  void record_dispatches(size_t first, size_t count, VkCommandBuffer commands, const GroupOperands& groups,
                         const AfterDispatch& after = {}) const;
  // The same, for operands that have passed check(). The plan may list only a window.
  void record_checked(size_t first, size_t count, VkCommandBuffer commands, const GroupOperands& groups,
                      const AfterDispatch& after) const;

  // Throws unless the plan has that slice. A plan that lists only a window has none, and can only be
  // enqueued.
  [[nodiscard]] const Slice& slice(uint64_t index) const;
  // The checks of the operands that recording makes. The second includes the first.
  void check_group_count(size_t count) const;
  void check(const GroupOperands& groups) const;

  // One entry a pipeline. Empty unless the context captures statistics.
  [[nodiscard]] std::vector<PipelineStatistics> statistics() const;

  [[nodiscard]] bool uses(const PipelineStore& store) const { return store_.get() == &store; }

 private:
  std::shared_ptr<PipelineStore> store_;
  std::shared_ptr<const Request> request_;
  PlanOptions options_;
  Plan plan_;
  std::vector<VkPipeline> pipelines_;  // In the order of Plan::pipelines.
};

// A PackingPlan, compiled. It is recorded or enqueued like any other.
struct CompiledPacking {
  CompiledPlan compiled;
  MatrixDesc packed;
  uint64_t packed_bytes = 0;
};

}  // namespace anygemm::host
