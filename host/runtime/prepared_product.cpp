#include "host/runtime/prepared_product.h"

#include <span>
#include <utility>

#include "host/error.h"
#include "host/runtime/pipeline_store.h"

namespace anygemm::host {

PreparedProduct::PreparedProduct(std::shared_ptr<PipelineStore> store, Request request, PlanOptions options,
                                 Plan plan)
    : store_(std::move(store)),
      request_(std::move(request)),
      options_(std::move(options)),
      plan_(std::move(plan)) {
  pipelines_.reserve(plan_.pipelines.size());
  for (const PipelineKey& key : plan_.pipelines) pipelines_.push_back(store_->get(key));
}

void PreparedProduct::record(VkCommandBuffer commands, std::span<const Operands> groups) const {
  record_dispatches(0, plan_.dispatches.size(), commands, groups);
}

void PreparedProduct::record_slice(size_t slice, VkCommandBuffer commands,
                                   std::span<const Operands> groups) const {
  if (slice >= plan_.slices.size()) {
    throw Error(Failure::invalid_argument, "slice is " + std::to_string(slice) + ", but the plan has " +
                                               std::to_string(plan_.slices.size()));
  }
  record_dispatches(plan_.slices[slice].first_dispatch, plan_.slices[slice].dispatch_count, commands, groups);
}

void PreparedProduct::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                        std::span<const Operands> groups) const {
  if (commands == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "command_buffer is null");
  validate_groups(plan_, groups);

  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  static constexpr VkMemoryBarrier kBarrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  const RecordingCalls& calls = store_->calls();
  VkPipeline bound = VK_NULL_HANDLE;
  for (const Dispatch& dispatch : std::span(plan_.dispatches).subspan(first, count)) {
    if (dispatch.barrier_before) {
      calls.pipeline_barrier(commands, kCompute, kCompute, 0, 1, &kBarrier, 0, nullptr, 0, nullptr);
    }
    if (bound != pipelines_[dispatch.pipeline]) {
      bound = pipelines_[dispatch.pipeline];
      calls.bind_pipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, bound);
    }
    auto push = dispatch.push;
    for (const AddressPatch& patch : dispatch.patches) {
      // A kernel takes address 0 to mean that an operand is absent.
      const uint64_t base = groups[patch.group][patch.operand].address;
      const uint64_t address = base == 0 ? 0 : base + patch.offset;
      push.at(patch.word) = static_cast<uint32_t>(address);
      push.at(patch.word + 1) = static_cast<uint32_t>(address >> 32U);
    }
    calls.push_constants(commands, store_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push,
                         push.data());
    calls.dispatch(commands, dispatch.workgroups, 1, 1);
  }
}

std::vector<PipelineStatistics> PreparedProduct::statistics() const {
  std::vector<PipelineStatistics> all;
  if (!store_->captures_statistics()) return all;
  for (size_t i = 0; i < pipelines_.size(); ++i) {
    all.push_back({.module = plan_.pipelines[i].module, .statistics = store_->statistics(pipelines_[i])});
  }
  return all;
}

}  // namespace anygemm::host
