#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "host/device/facts.h"
#include "host/embedded/compiled_plan.h"
#include "host/embedded/device_features.h"
#include "host/embedded/vulkan.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// The entry to the embedded layer: it turns requests into compiled plans for one device.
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
  void replace_facts(DeviceFacts facts) { facts_ = std::move(facts); }
  void set_tuning(std::shared_ptr<const TuningTable> table) { facts_.tuning = std::move(table); }

  // Plans, and compiles those of the plan's pipelines that no earlier call has.
  [[nodiscard]] CompiledPlan prepare(const Request& request, const PlanOptions& options = {}) const;
  // The same, for a plan that was made from `request` and `options`.
  [[nodiscard]] CompiledPlan prepare(const Request& request, const PlanOptions& options, Plan plan) const;

  // For CustomKernel::module. Throws if the words are no compute shader, or need a feature that is not
  // enabled.
  [[nodiscard]] std::shared_ptr<const spirv::InspectedModule> load_module(
      std::span<const uint32_t> words) const;

  [[nodiscard]] bool owns(const CompiledPlan& compiled) const { return compiled.uses(*store_); }
  [[nodiscard]] size_t compiled_pipelines() const;
  [[nodiscard]] bool has_compiled(const PipelineKey& key) const;

 private:
  DeviceFacts facts_;
  FeatureSet enabled_;
  std::shared_ptr<PipelineStore> store_;
};

}  // namespace anygemm::host
