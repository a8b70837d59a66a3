#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "host/device/facts.h"
#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "host/runtime/prepared_product.h"
#include "host/runtime/vulkan.h"

namespace anygemm::host {

struct ContextInfo {
  PhysicalDevice physical_device;
  VkDevice device = VK_NULL_HANDLE;
  const VkDeviceCreateInfo* create_info = nullptr;  // What `device` was made from. Read during construction.
  VkPipelineCache pipeline_cache = VK_NULL_HANDLE;  // Optional.
  // Takes effect where `create_info` enables pipelineExecutableInfo.
  bool capture_statistics = false;
  // Pipelines then compile several times faster on lavapipe, and run slower. Tests want that.
  bool keep_loops_rolled = false;
  // Optional. Released after the last pipeline is destroyed.
  std::shared_ptr<const void> device_owner;
};

// The embedded layer, on a device that someone else owns. It never submits, waits, allocates device memory,
// starts a thread, or reads a file or the environment. Const members are safe from many threads.
class Context {
 public:
  // Throws for a null handle, and for a device on which the baseline is not enabled.
  explicit Context(const ContextInfo& info);

  [[nodiscard]] const DeviceFacts& facts() const { return facts_; }
  // Lets a test plan for a lesser device. They must claim nothing that this one lacks.
  void replace_facts(DeviceFacts facts);
  void set_tuning(std::shared_ptr<const TuningTable> table) { facts_.tuning = std::move(table); }

  // Plans, and compiles those of the plan's pipelines that no earlier call has.
  [[nodiscard]] PreparedProduct prepare(const Request& request, const PlanOptions& options = {}) const;
  [[nodiscard]] PreparedProduct prepare_groups(std::span<const Problem> groups,
                                               const PlanOptions& options = {}) const;
  [[nodiscard]] PreparedPacking prepare_packing(const Problem& problem, Operand operand, Direction direction,
                                                const PlanOptions& options = {}) const;
  // The same, for a plan that was made from `request` and `options`.
  [[nodiscard]] PreparedProduct prepare(const Request& request, const PlanOptions& options, Plan plan) const;

  [[nodiscard]] bool owns(const PreparedProduct& product) const { return product.uses(*store_); }
  [[nodiscard]] size_t compiled_pipelines() const;
  [[nodiscard]] bool has_compiled(const PipelineKey& key) const;

 private:
  DeviceFacts facts_;
  std::shared_ptr<PipelineStore> store_;
};

}  // namespace anygemm::host
