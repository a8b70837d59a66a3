#include "bench/lineup.h"

#include <algorithm>
#include <array>
#include <iterator>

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

Entry plan_entry(const Group& group, Entry entry, const host::DeviceFacts& facts, const std::string& kernel) {
  entry.kernel = kernel;
  try {
    entry.plan = host::make_plan(entry.problem, facts,
                                 {.forced_kernel = kernel, .avoided_kernels = group.product->avoided});
  } catch (const host::Error& error) {
    entry.refusal = error;
  }
  return entry;
}

void add_kernel(Group& group, const Entry& outline, const host::DeviceFacts& facts,
                const std::string& kernel) {
  const Entry best = group.entries.emplace_back(plan_entry(group, outline, facts, kernel));
  if (!group.job->tries_splits || best.refusal) return;
  const std::string stem = best.plan.kernel.substr(0, best.plan.kernel.find('/'));
  for (const int split : kSplits) {
    Entry other = plan_entry(group, outline, facts, stem + "/split" + std::to_string(split));
    if (other.refusal || other.plan.seconds > kSplitMargin * best.plan.seconds) continue;
    const auto is_same = [&](const Entry& entry) {
      return entry.plan.kernel == other.plan.kernel && entry.problem.determinism == other.problem.determinism;
    };
    if (std::ranges::none_of(group.entries, is_same)) group.entries.push_back(std::move(other));
  }
}

void plan_level(Group& group, host::Determinism level, const host::DeviceFacts& whole_device) {
  const host::DeviceFacts facts = facts_for(*group.product, whole_device);
  Entry outline{.problem = problem_of(*group.product)};
  outline.problem.determinism = level;
  std::vector<std::string> kernels = group.job->kernels;
  try {
    if (group.product->packed) {
      outline.packing =
          host::make_packing_plan(outline.problem, host::Operand::a, host::Direction::pack, facts);
      outline.problem.a = outline.packing->packed;
    }
    if (const uint64_t most = group.job->best_kernels; most != 0) {
      const std::vector<host::Candidate> ranked =
          host::rank_candidates(outline.problem, facts, {.avoided_kernels = group.product->avoided});
      for (size_t i = 0; i < ranked.size() && i < most && ranked[i].rejection.empty(); ++i) {
        kernels.push_back(ranked[i].kernel);
      }
    }
  } catch (const host::Error& error) {
    group.entries.push_back({.problem = outline.problem, .refusal = error});
    return;
  }
  if (kernels.empty()) kernels = {""};  // The planner's refusal says why there is none.
  for (const std::string& kernel : kernels) add_kernel(group, outline, facts, kernel);
}

}  // namespace

std::vector<Group> line_up(const std::vector<Job>& jobs, const host::DeviceFacts& facts) {
  std::vector<Group> cases;
  for (const Job& job : jobs) {
    for (const Case& product : job.cases) cases.push_back({.job = &job, .product = &product});
  }
  host::parallel_for(cases.size(), kStepsToPlan, [&](uint64_t index) {
    for (const host::Determinism level : cases[index].job->levels) plan_level(cases[index], level, facts);
  });

  std::vector<Group> groups;
  for (Group& whole : cases) {
    std::vector<Entry> entries;
    entries.swap(whole.entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i % kGroupKernels == 0) groups.push_back(whole);
      groups.back().entries.push_back(std::move(entries[i]));
    }
  }
  return groups;
}

}  // namespace anygemm::bench
