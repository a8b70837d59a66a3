#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "host/device/quirks.h"
#include "host/embedded/calls.h"
#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/embedded/vulkan.h"
#include "host/plan/plan.h"

// Turns pipeline keys into Vulkan pipelines: unpack the module, prune it, rewrite it for the driver, compile
// it.
namespace anygemm::host {

// The Vulkan calls that recording needs.
struct RecordingCalls {
  PFN_vkCmdBindPipeline bind_pipeline;
  PFN_vkCmdPushConstants push_constants;
  PFN_vkCmdPipelineBarrier pipeline_barrier;
  PFN_vkCmdDispatch dispatch;
};

// The module as the driver gets it: unpacked, pruned for its constants, and rewritten for the quirks.
std::vector<uint32_t> final_spirv(const PipelineKey& key, const Quirks& quirks);

// The pipelines of one device, each compiled at its first use and kept. Safe from many threads.
class PipelineStore {
 public:
  PipelineStore(const ContextInfo& info, Quirks quirks, bool capture_statistics);
  ~PipelineStore();
  PipelineStore(const PipelineStore&) = delete;
  PipelineStore& operator=(const PipelineStore&) = delete;

  // Threads that want different pipelines compile side by side; those that want the same one wait for it.
  VkPipeline get(const PipelineKey& key);
  // One object for equal words, so that keys can compare custom modules by address.
  std::shared_ptr<const spirv::InspectedModule> intern(std::span<const uint32_t> words);
  [[nodiscard]] bool has(const PipelineKey& key);

  [[nodiscard]] size_t compiled() const { return compiled_; }
  [[nodiscard]] VkPipelineLayout layout() const { return layout_.get(); }
  [[nodiscard]] const RecordingCalls& calls() const { return calls_; }

  [[nodiscard]] bool captures_statistics() const { return capture_statistics_; }
  [[nodiscard]] std::vector<Statistic> statistics(VkPipeline pipeline) const;

 private:
  struct Entry {
    std::mutex compiling;
    VkPipeline pipeline = VK_NULL_HANDLE;
  };

  [[nodiscard]] VkPipeline compile(const PipelineKey& key) const;

  std::shared_ptr<const void> device_owner_;  // First, so that it is released last.
  VkDevice device_;
  VkPipelineCache cache_;
  Quirks quirks_;
  bool capture_statistics_;
  EntryPoints<VkDevice> entry_points_;
  RecordingCalls calls_;
  PFN_vkDestroyPipeline destroy_pipeline_;
  Owned<VkPipelineLayout> layout_;

  std::mutex mutex_;  // Guards the maps, not their entries.
  std::map<PipelineKey, Entry> entries_;
  std::multimap<size_t, std::shared_ptr<const spirv::InspectedModule>> custom_modules_;  // By size.
  std::atomic<size_t> compiled_ = 0;
};

}  // namespace anygemm::host
