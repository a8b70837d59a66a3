#include "host/embedded/compiled_plan.h"

#include <algorithm>
#include <span>
#include <utility>

#include "host/core/error.h"
#include "host/embedded/pipeline_store.h"
#include "host/ops/gemm/validate.h"
#include "host/plan/overlap.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

std::vector<VkPipeline> pipelines_of(const Plan& plan, PipelineStore& store) {
  std::vector<VkPipeline> pipelines;
  pipelines.reserve(plan.pipelines.size());
  for (const PipelineKey& key : plan.pipelines) pipelines.push_back(store.get(key));
  return pipelines;
}

// Checks one group. Those after the first take its workspace, its marks and its result.
Operands checked_group(const Plan& plan, const GroupOperands& groups, size_t group, const Operands* first) {
  const auto check = [&] {
    Operands operands = groups.read(group);
    if (first != nullptr) {
      for (const Operand shared : {Operand::workspace, Operand::marks, Operand::result})
        operands[shared] = (*first)[shared];
    }
    validate(group == 0 ? plan.needs : plan.later_groups.at(group - 1), operands);
    return operands;
  };
  return groups.count == 1 ? check() : in_group(group, check);
}

}  // namespace

CompiledPlan::CompiledPlan(std::shared_ptr<PipelineStore> store, Request request, PlanOptions options,
                           Plan plan)
    : store_(std::move(store)),
      request_(std::make_shared<Request>(std::move(request))),
      options_(std::move(options)),
      plan_(std::move(plan)),
      pipelines_(pipelines_of(plan_, *store_)) {}

CompiledPlan::CompiledPlan(const CompiledPlan& other, PlanOptions options, Plan plan)
    : store_(other.store_),
      request_(other.request_),
      options_(std::move(options)),
      plan_(std::move(plan)),
      pipelines_(pipelines_of(plan_, *store_)) {}

void CompiledPlan::record(VkCommandBuffer commands, const GroupOperands& groups) const {
  record_dispatches(0, plan_.dispatches.size(), commands, groups);
}

const Slice& CompiledPlan::slice(uint64_t index) const {
  if (!plan_.is_whole()) refuse_too_many_dispatches(plan_);
  if (index < plan_.slices.size()) return plan_.slices[static_cast<size_t>(index)];
  throw Error(Failure::invalid_argument, "slice is " + std::to_string(index) + ", but the plan has " +
                                             std::to_string(plan_.slices.size()) + " slices");
}

void CompiledPlan::record_slice(uint64_t index, VkCommandBuffer commands, const GroupOperands& groups) const {
  const Slice& part = slice(index);
  record_dispatches(part.first_dispatch, part.dispatch_count, commands, groups);
}

void CompiledPlan::check_group_count(size_t count) const {
  if (count == groups_in(*request_)) return;
  throw Error(Failure::invalid_argument, "group_count is " + std::to_string(count) + ", but the plan has " +
                                             std::to_string(groups_in(*request_)));
}

void CompiledPlan::check(const GroupOperands& groups) const {
  check_group_count(groups.count);
  if (groups.count == 0) return;
  const Operands first = checked_group(plan_, groups, 0, nullptr);
  if (plan_.later_groups.empty()) return;
  for (size_t group = 1; group < groups.count; ++group) checked_group(plan_, groups, group, &first);
  check_groups_are_apart(plan_, groups.read);
}

void CompiledPlan::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                     const GroupOperands& groups, const AfterDispatch& after) const {
  if (commands == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "commands is null");
  if (!plan_.is_whole()) refuse_too_many_dispatches(plan_);
  if (first == 0) {
    check(groups);
  } else {
    // Checking all groups for each slice would take quadratic time.
    check_group_count(groups.count);
    const Operands first_group = checked_group(plan_, groups, 0, nullptr);
    for (const Dispatch& dispatch : std::span(plan_.dispatches).subspan(first, count)) {
      const auto patch = std::ranges::find_if(dispatch.patches, [](const auto& x) { return x.group != 0; });
      if (patch != dispatch.patches.end()) checked_group(plan_, groups, patch->group, &first_group);
    }
  }
  record_checked(first, count, commands, groups, after);
}

void CompiledPlan::record_checked(size_t first, size_t count, VkCommandBuffer commands,
                                  const GroupOperands& groups, const AfterDispatch& after) const {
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
    std::ranges::copy(operands.arguments,
                      std::as_writable_bytes(std::span(push).subspan(kFirstArgumentWord)).begin());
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

std::vector<PipelineStatistics> CompiledPlan::statistics() const {
  std::vector<PipelineStatistics> all;
  if (!store_->captures_statistics()) return all;
  for (size_t i = 0; i < pipelines_.size(); ++i) {
    all.push_back({.module = plan_.pipelines[i].module, .statistics = store_->statistics(pipelines_[i])});
  }
  return all;
}

}  // namespace anygemm::host
