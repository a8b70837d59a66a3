#include "bench/cases/lineup.h"

#include <algorithm>
#include <array>

#include "bench/cases/masks.h"
#include "host/core/parallel.h"
#include "host/ops/gemm/planner.h"

namespace anygemm::bench {
namespace {

// The most kernels in a group. More would delay the output, and fewer would time the peers more often.
constexpr size_t kGroupKernels = 8;
constexpr std::array kSplits{1, 2, 3, 4, 6, 8, 12, 16};
// A split-K count is timed if its estimate is within this factor of the planner's choice.
constexpr double kSplitMargin = 1.5;
constexpr uint64_t kStepsToPlan = uint64_t{1} << 24;

PlannedRow plan_entry(const RowGroup& group, PlannedRow entry, const host::DeviceFacts& facts,
                      const std::string& kernel) {
  entry.kernel = kernel;
  try {
    entry.plan = host::plan_request(entry.request, facts,
                                    {.forced_kernel = kernel, .avoided_kernels = group.gemm->avoided});
  } catch (const host::Error& error) {
    entry.refusal = error;
  }
  return entry;
}

void add_kernel(RowGroup& group, const PlannedRow& outline, const host::DeviceFacts& facts,
                const std::string& kernel) {
  const PlannedRow best = group.entries.emplace_back(plan_entry(group, outline, facts, kernel));
  if (!group.job->tries_splits || best.refusal) return;
  const std::string stem = best.plan.kernel.substr(0, best.plan.kernel.find('/'));
  for (const int split : kSplits) {
    PlannedRow other = plan_entry(group, outline, facts, stem + "/split" + std::to_string(split));
    if (other.refusal || other.plan.seconds > kSplitMargin * best.plan.seconds) continue;
    const auto is_same = [&](const PlannedRow& entry) {
      return entry.plan.kernel == other.plan.kernel && entry.level == other.level;
    };
    if (std::ranges::none_of(group.entries, is_same)) group.entries.push_back(std::move(other));
  }
}

void plan_level(RowGroup& group, host::Determinism level, host::DeviceFacts facts) {
  for (const std::string& mask : group.gemm->masked) apply_mask(mask, facts);
  const host::harness::SharedWorkload workload = workload_of(*group.gemm, level);
  PlannedRow outline{.level = level};
  std::vector<std::string> kernels = group.job->kernels;
  try {
    if (const std::optional<host::PackingRequest> request = workload->packing(host::harness::Role::weights)) {
      outline.packing = Prepacking{
          *request, host::make_packing_plan(request->problem, request->operand, request->direction, facts)};
    }
    outline.request = workload->request(facts);
    // Only a GEMM's planner ranks its kernels.
    const auto* problem = std::get_if<host::Problem>(&outline.request);
    if (const uint64_t most = group.job->best_kernels; most != 0 && problem != nullptr) {
      const std::vector<host::Candidate> ranked =
          host::rank_candidates(*problem, facts, {.avoided_kernels = group.gemm->avoided});
      for (size_t i = 0; i < ranked.size() && i < most && ranked[i].rejection.empty(); ++i) {
        kernels.push_back(ranked[i].kernel);
      }
    }
  } catch (const host::Error& error) {
    group.entries.push_back({.level = level, .refusal = error});
    return;
  }
  if (kernels.empty()) kernels = {""};  // The planner's refusal says why there is none.
  for (const std::string& kernel : kernels) add_kernel(group, outline, facts, kernel);
}

}  // namespace

std::vector<host::PipelineKey> PlannedRow::pipelines() const {
  std::vector<host::PipelineKey> keys = plan.pipelines;
  if (packing)
    keys.insert(keys.end(), packing->planned.plan.pipelines.begin(), packing->planned.plan.pipelines.end());
  return keys;
}

std::vector<RowGroup> line_up(const std::vector<BenchJob>& jobs, const host::DeviceFacts& facts) {
  std::vector<RowGroup> cases;
  for (const BenchJob& job : jobs) {
    for (const BenchCase& gemm : job.cases) cases.push_back({.job = &job, .gemm = &gemm});
  }
  host::parallel_for(cases.size(), kStepsToPlan, [&](uint64_t index) {
    for (const host::Determinism level : cases[index].job->levels) plan_level(cases[index], level, facts);
  });

  std::vector<RowGroup> groups;
  for (RowGroup& whole : cases) {
    std::vector<PlannedRow> entries;
    entries.swap(whole.entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i % kGroupKernels == 0) groups.push_back(whole);
      groups.back().entries.push_back(std::move(entries[i]));
    }
  }
  return groups;
}

}  // namespace anygemm::bench
