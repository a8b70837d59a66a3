#include "bench/cases/lineup.h"

#include <algorithm>
#include <array>
#include <span>

#include "bench/cases/masks.h"
#include "host/core/parallel.h"
#include "host/ops/attention/planner.h"
#include "host/ops/gemm/planner.h"

namespace anygemm::bench {
namespace {

// The most kernels in a group. More would delay the output, and fewer would time the peers more often.
constexpr size_t kGroupKernels = 8;
constexpr std::array kGemmSplits{1, 2, 3, 4, 6, 8, 12, 16};
// One query has few tiles, and needs many chunks of keys to fill a GPU.
constexpr std::array kAttentionSplits{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256};
// A split is timed if its estimate is within this factor of the planner's choice.
constexpr double kSplitMargin = 1.5;
constexpr uint64_t kStepsToPlan = uint64_t{1} << 24;

PlannedRow plan_entry(const RowGroup& group, PlannedRow entry, const host::DeviceFacts& facts,
                      const std::string& kernel) {
  entry.kernel = kernel;
  try {
    entry.plan = host::plan_request(entry.request, facts,
                                    {.forced_kernel = kernel, .avoided_kernels = group.subject->avoided});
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
  using Splits = std::span<const int>;
  for (const int split : group.subject->gemm() != nullptr ? Splits(kGemmSplits) : Splits(kAttentionSplits)) {
    PlannedRow other = plan_entry(group, outline, facts, stem + "/split" + std::to_string(split));
    if (other.refusal || other.plan.seconds > kSplitMargin * best.plan.seconds) continue;
    const auto is_same = [&](const PlannedRow& entry) {
      return entry.plan.kernel == other.plan.kernel && entry.level == other.level;
    };
    if (std::ranges::none_of(group.entries, is_same)) group.entries.push_back(std::move(other));
  }
}

// Those that can run, best estimate first.
std::vector<std::string> ranked_kernels(const host::Request& request, const host::DeviceFacts& facts,
                                        const host::PlanOptions& options) {
  std::vector<std::string> kernels;
  if (const auto* attention = std::get_if<host::Attention>(&request)) {
    for (const host::EstimatedChoice& each : host::attention_choices(*attention, facts, options))
      kernels.push_back(host::name_of(each.choice));
    return kernels;
  }
  for (const host::Candidate& each :
       host::rank_candidates(std::get<host::Problem>(request), facts, options)) {
    if (each.rejection.empty()) kernels.push_back(each.kernel);
  }
  return kernels;
}

void plan_level(RowGroup& group, host::Determinism level, host::DeviceFacts facts) {
  for (const std::string& mask : group.subject->masked) apply_mask(mask, facts);
  const host::harness::SharedWorkload workload = workload_of(*group.subject, level);
  PlannedRow outline{.level = level};
  std::vector<std::string> kernels = group.job->kernels;
  try {
    if (const std::optional<host::PackingRequest> request = workload->packing(host::harness::Role::weights)) {
      outline.packing = Prepacking{
          *request, host::make_packing_plan(request->problem, request->operand, request->direction, facts)};
    }
    outline.request = workload->request(facts);
    if (const uint64_t most = group.job->best_kernels; most != 0) {
      std::vector<std::string> ranked =
          ranked_kernels(outline.request, facts, {.avoided_kernels = group.subject->avoided});
      ranked.resize(std::min<uint64_t>(ranked.size(), most));
      kernels.insert(kernels.end(), ranked.begin(), ranked.end());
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
    for (const BenchCase& subject : job.cases) cases.push_back({.job = &job, .subject = &subject});
  }
  host::parallel_for(cases.size(), kStepsToPlan, [&](uint64_t index) {
    RowGroup& whole = cases[index];
    for (const host::Determinism level : whole.job->levels_of(*whole.subject))
      plan_level(whole, level, facts);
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
