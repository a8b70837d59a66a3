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

// Every standard library's std::function holds a lambda of one reference without allocating.
GroupOperands reading(const std::span<const Operands>& groups) {
  return {groups.size(), [&groups](size_t group) { return groups[group]; }};
}

std::vector<VkPipeline> pipelines_of(const Plan& plan, PipelineStore& store) {
  std::vector<VkPipeline> pipelines;
  pipelines.reserve(plan.pipelines.size());
  for (const PipelineKey& key : plan.pipelines) pipelines.push_back(store.get(key));
  return pipelines;
}

template <typename Check>
void naming_the_group(const GroupOperands& groups, size_t group, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    if (groups.count == 1) throw;
    throw Error(error.failure(), "group " + std::to_string(group) + ": " + error.what());
  }
}

Operands checked_first_group(const Plan& plan, const GroupOperands& groups) {
  Operands first;
  naming_the_group(groups, 0, [&] {
    first = groups.read(0);
    validate(plan.needs, first);
  });
  return first;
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

void CompiledPlan::record_slice(size_t slice, VkCommandBuffer commands, const GroupOperands& groups) const {
  check_is_whole();
  if (slice >= plan_.slices.size()) {
    throw Error(Failure::invalid_argument, "slice is " + std::to_string(slice) + ", but the plan has " +
                                               std::to_string(plan_.slices.size()));
  }
  record_dispatches(plan_.slices[slice].first_dispatch, plan_.slices[slice].dispatch_count, commands, groups);
}

void CompiledPlan::record(VkCommandBuffer commands, std::span<const Operands> groups) const {
  record(commands, reading(groups));
}

void CompiledPlan::record_slice(size_t slice, VkCommandBuffer commands,
                                std::span<const Operands> groups) const {
  record_slice(slice, commands, reading(groups));
}

void CompiledPlan::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                     std::span<const Operands> groups, const AfterDispatch& after) const {
  record_dispatches(first, count, commands, reading(groups), after);
}

void CompiledPlan::record_checked(size_t first, size_t count, VkCommandBuffer commands,
                                  std::span<const Operands> groups, const AfterDispatch& after) const {
  write_commands(std::span(plan_.dispatches).subspan(first, count), commands, reading(groups), after);
}

void CompiledPlan::check_is_whole() const {
  if (!plan_.is_whole()) refuse_too_many_dispatches(plan_);
}

void CompiledPlan::check(std::span<const Operands> groups) const { check(reading(groups)); }

void CompiledPlan::check_group_count(size_t count) const {
  if (count == groups_in(*request_)) return;
  throw Error(Failure::invalid_argument, "group_count is " + std::to_string(count) + ", but the plan has " +
                                             std::to_string(groups_in(*request_)));
}

void CompiledPlan::check(const GroupOperands& groups) const {
  check_group_count(groups.count);
  if (groups.count == 0) return;
  const Operands first = checked_first_group(plan_, groups);
  if (plan_.later_groups.empty()) return;
  for (size_t group = 1; group < groups.count; ++group) check_group(groups, group, first);
  check_groups_are_apart(plan_, groups.read);
}

void CompiledPlan::check_group(const GroupOperands& groups, size_t group, const Operands& first) const {
  naming_the_group(groups, group, [&] {
    Operands operands = groups.read(group);
    for (const Operand shared : {Operand::workspace, Operand::marks}) operands[shared] = first[shared];
    validate(plan_.later_groups.at(group - 1), operands);
  });
}

void CompiledPlan::record_dispatches(size_t first, size_t count, VkCommandBuffer commands,
                                     const GroupOperands& groups, const AfterDispatch& after) const {
  if (commands == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "command_buffer is null");
  check_is_whole();
  const auto dispatches = std::span(plan_.dispatches).subspan(first, count);
  if (first == 0) {
    check(groups);
  } else {
    // Checking all groups for each slice would take quadratic time.
    check_group_count(groups.count);
    const Operands first_group = checked_first_group(plan_, groups);
    for (const Dispatch& dispatch : dispatches) {
      const auto patch = std::ranges::find_if(dispatch.patches, [](const auto& x) { return x.group != 0; });
      if (patch != dispatch.patches.end()) check_group(groups, patch->group, first_group);
    }
  }
  write_commands(dispatches, commands, groups, after);
}

void CompiledPlan::write_commands(std::span<const Dispatch> dispatches, VkCommandBuffer commands,
                                  const GroupOperands& groups, const AfterDispatch& after) const {
  if (dispatches.empty()) return;
  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  static constexpr VkMemoryBarrier kBarrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  const RecordingCalls& calls = store_->calls();
  VkPipeline bound = VK_NULL_HANDLE;
  size_t group = 0;
  Operands operands = groups.read(group);
  for (const Dispatch& dispatch : dispatches) {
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
