#include "host/runtime/prepared_product.h"

#include <span>
#include <utility>

#include "host/error.h"
#include "host/plan/validate.h"
#include "host/runtime/pipeline_store.h"

namespace anygemm::host {
namespace {

// Every standard library's std::function holds a lambda of one reference without allocating.
GroupOperands reading(const std::span<const Operands>& groups) {
  return {groups.size(), [&groups](size_t group) { return groups[group]; }};
}

}  // namespace

PreparedProduct::PreparedProduct(std::shared_ptr<PipelineStore> store, Request request, PlanOptions options,
                                 Plan plan)
    : store_(std::move(store)),
      request_(std::move(request)),
      options_(std::move(options)),
      plan_(std::move(plan)) {
  pipelines_.reserve(plan_.pipelines.size());
  for (const PipelineKey& key : plan_.pipelines) pipelines_.push_back(store_->get(key));
}

void PreparedProduct::record(VkCommandBuffer commands, const GroupOperands& groups) const {
  record_dispatches(0, plan_.dispatches.size(), commands, groups);
}

void PreparedProduct::record_slice(size_t slice, VkCommandBuffer commands,
                                   const GroupOperands& groups) const {
  if (slice >= plan_.slices.size()) {
    throw Error(Failure::invalid_argument, "slice is " + std::to_string(slice) + ", but the plan has " +
                                               std::to_string(plan_.slices.size()));
  }
  record_dispatches(plan_.slices[slice].first_dispatch, plan_.slices[slice].dispatch_count, commands, groups);
}

void PreparedProduct::record(VkCommandBuffer commands, std::span<const Operands> groups) const {
  record(commands, reading(groups));
}

void PreparedProduct::record_slice(size_t slice, VkCommandBuffer commands,
                                   std::span<const Operands> groups) const {
  record_slice(slice, commands, reading(groups));
}

void PreparedProduct::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                        std::span<const Operands> groups, const AfterDispatch& after) const {
  record_dispatches(first, count, commands, reading(groups), after);
}

void PreparedProduct::check(std::span<const Operands> groups) const { check(reading(groups)); }

void PreparedProduct::check_group_count(size_t count) const {
  if (count == groups_in(request_)) return;
  throw Error(Failure::invalid_argument, "group_count is " + std::to_string(count) + ", but the plan has " +
                                             std::to_string(groups_in(request_)));
}

void PreparedProduct::check(const GroupOperands& groups) const {
  check_group_count(groups.count);
  if (groups.count == 0) return;
  size_t group = 0;
  try {
    const Operands first = groups.read(0);
    validate(plan_.needs, first);
    for (group = 1; group < groups.count; ++group) {
      // No group may overlap the one workspace.
      OperandNeeds needs = plan_.later_groups.at(group - 1);
      Operands operands = groups.read(group);
      needs.bytes.at(static_cast<size_t>(Operand::workspace)) = plan_.workspace_bytes;
      operands[Operand::workspace] = first[Operand::workspace];
      operands[Operand::marks] = {};
      validate(needs, operands);
    }
  } catch (const Error& error) {
    if (groups.count == 1) throw;
    throw Error(error.failure(), "group " + std::to_string(group) + ": " + error.what());
  }
}

void PreparedProduct::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                        const GroupOperands& groups, const AfterDispatch& after) const {
  if (commands == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "command_buffer is null");
  check(groups);
  if (count == 0) return;

  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  static constexpr VkMemoryBarrier kBarrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  const RecordingCalls& calls = store_->calls();
  VkPipeline bound = VK_NULL_HANDLE;
  size_t group = 0;
  Operands operands = groups.read(group);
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
      if (std::exchange(group, patch.group) != patch.group) operands = groups.read(group);
      // A kernel takes address 0 to mean that an operand is absent.
      const uint64_t base = operands[patch.operand].address;
      const uint64_t address = base == 0 ? 0 : base + patch.offset;
      push.at(patch.word) = static_cast<uint32_t>(address);
      push.at(patch.word + 1) = static_cast<uint32_t>(address >> 32U);
    }
    calls.push_constants(commands, store_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push,
                         push.data());
    calls.dispatch(commands, dispatch.workgroups, 1, 1);
    if (after) after(dispatch);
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
