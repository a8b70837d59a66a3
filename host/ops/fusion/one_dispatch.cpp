#include "host/ops/fusion/one_dispatch.h"

#include <algorithm>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/schedule.h"
#include "host/ops/gemv/launch.h"
#include "host/plan/splice.h"

namespace anygemm::host {
namespace {

// The launches of a stage are independent.
using Stage = std::vector<GemvLaunch>;

Stage side_by_side(std::span<const Gemm> gemms, const Stages& stages) {
  Stage launches;
  for (const Gemm& gemm : gemms) {
    const auto takes_it = [&](GemvLaunch launch) {
      launch.gemms.push_back(&gemm);
      return can_share_dispatch(*launch.gemms.front(), gemm) && launch.fits_push_constants();
    };
    if (const auto host = std::ranges::find_if(launches, takes_it); host != launches.end()) {
      host->gemms.push_back(&gemm);
    } else {
      launches.emplace_back(launch_of(gemm)).stages = stages;
    }
  }
  return launches;
}

std::vector<Stage> stages_of(std::span<const Gemm> gemms, const Stages& stages) {
  if (!stages.combines()) return {side_by_side(gemms, stages)};
  const Gemm& first = gemms.front();
  const Lines own = lines_of(first, first.d);
  GemvLaunch whole{
      .gemms = {&first}, .stages = stages, .result = Lines{Operand::result, 0, own.type, own.stride}};
  if (stages.mixes_experts) {
    whole.result->stride = first.m * element_bytes(own.type);
    if (stages.has_residual) whole.c = Lines{Operand::residual, 0, own.type, whole.result->stride};
    return {{whole}};
  }
  whole.gemms.push_back(&gemms.back());
  if (can_share_dispatch(first, gemms.back()) && whole.fits_push_constants()) return {{whole}};
  GemvLaunch gate{.gemms = {&first}, .stages = stages};
  gate.stages.gate = Gate::none;
  whole.gemms = {&gemms.back()};
  whole.c = own;
  return {{gate}, {whole}};
}

// With a kernel, the problem has as many tiles and steps as the launch has with that kernel.
Problem problem_for(const GemvLaunch& launch, const Fusion& fusion, const Kernel* kernel) {
  const Extent tile = kernel != nullptr ? kernel->tile() : Extent{2, 1, 1};
  uint64_t rows = 0;
  for (const Gemm* gemm : launch.gemms)
    rows += round_up(gemm->m, launch.has_two_sides() ? tile.m / 2 : tile.m);
  Problem problem = fusion.problems[launch.gemms.front()->group_index];
  if (launch.stages.norm != Norm::none) problem.b.type = Type::f32;
  if (launch.stages.mixes_experts) {
    // Subgroups share out the steps of all the experts together, while invocations take one expert at a time.
    const bool is_spread = kernel != nullptr && kernel->family == Family::gemv_matrix;
    const uint64_t step =
        std::max<uint64_t>(is_spread ? tile.k / kernel->grid.k : tile.k, info(problem.a.type).length);
    problem.k = slot_count(problem) * round_up(problem.k, step);
    problem.batch_count[0] = 1;
    problem.routing.b_period = 0;
    problem.b.batch_stride = {0, problem.k};
    problem.a.leading_dimension = problem.b.leading_dimension = 0;
  }
  return stacked_problem(problem, rows);
}

std::string fault_of(const Kernel& kernel, const GemvLaunch& launch, const Fusion& fusion,
                     const Target& target) {
  const bool has_fixed_order = launch.gemms.front()->has_fixed_order();
  if (has_fixed_order &&
      (launch.stages.mixes_experts || (launch.stages.combines() && launch.result->type != Type::f32)))
    return "above the level run, a GEMV kernel mixes no experts, and gates only products in f32";
  if (launch.has_two_sides() && kernel.fragments.m * (has_fixed_order ? kernel.grid.m : 1) % 2 != 0)
    return "a gate needs an even number of fragments (-r) along M";
  if (!launch.fits_push_constants()) return "its arguments would not fit the push constants";
  for (const Gemm* gemm : launch.gemms) {
    if (std::string fault = why_illegal(kernel, *gemm, target); !fault.empty()) return fault;
  }
  const Problem whole = problem_for(launch, fusion, &kernel);
  return why_illegal(kernel, Gemm(whole, target, true), target);
}

// The launches of a stage run side by side, so each takes the kernel that suits all their rows together.
Problem problem_for(const GemvLaunch& launch, const Stage& stage, const Fusion& fusion) {
  uint64_t rows = 0;
  for (const GemvLaunch& other : stage) rows += problem_for(other, fusion, nullptr).m;
  return stacked_problem(problem_for(launch, fusion, nullptr), rows);
}

std::optional<Candidate> best_kernel(const GemvLaunch& launch, const Stage& stage, const Fusion& fusion,
                                     const Target& target, const PlanOptions& options,
                                     const std::string& name, std::string& fault) {
  PlanOptions choosing{.forced_kernel = name,
                       .avoided_kernels = options.avoided_kernels,
                       .has_norm = fusion.stages.norm != Norm::none};
  if (name.empty())
    choosing.forced_kernel =
        family_name(launch.gemms.front()->a.is_in_fragments() ? Family::gemv_matrix : Family::gemv);
  fault = "no such kernel suits these types, their packing and this many tokens";
  for (const Candidate& candidate :
       rank_candidates(problem_for(launch, stage, fusion), target.facts, choosing)) {
    const Kernel kernel = parse_kernel(candidate.kernel).kernel;
    fault = candidate.rejection.empty() ? fault_of(kernel, launch, fusion, target) : candidate.rejection;
    if (fault.empty()) return candidate;
    if (!candidate.rejection.empty()) break;
  }
  return std::nullopt;
}

}  // namespace

Problem stacked_problem(const Problem& first, uint64_t rows) {
  Problem problem = first;
  problem.m = rows;
  problem.d.leading_dimension = 0;
  problem.d.batch_stride = {rows, rows * slot_count(first)};
  problem.c = problem.d;
  problem.c.type = first.c.type;
  if (view_of(first, Operand::a).column_stride != 1) problem.a.leading_dimension = 0;
  return problem;
}

std::optional<GemvPlan> plan_in_gemvs(const Fusion& fusion, const Target& target, const PlanOptions& options,
                                      std::span<const std::string> names, std::string& fault) {
  std::vector<Gemm> gemms;
  for (const Problem& problem : fusion.problems) {
    const auto group = static_cast<uint32_t>(gemms.size());
    gemms.emplace_back(problem, target, true).group_index = group;
  }
  Plan plan;
  size_t count = 0;
  double seconds = 0;
  for (const Stage& stage : stages_of(gemms, fusion.stages)) {
    std::vector<Plan> parts;
    for (const GemvLaunch& launch : stage) {
      const std::string name = names.empty() ? "" : names[std::min(count, names.size() - 1)];
      const std::optional<Candidate> best = best_kernel(launch, stage, fusion, target, options, name, fault);
      if (!best) return std::nullopt;
      if (parts.empty()) seconds += best->seconds;
      const Kernel kernel = parse_kernel(best->kernel).kernel;
      const Problem problem = problem_for(launch, fusion, &kernel);
      Gemm whole(problem, target, true);
      whole.launch = &launch;
      parts.push_back(schedule(Tiling(whole, {kernel, 1}, target), options, 0));
      plan.kernel.append(count++ == 0 ? "" : "+").append(name_of({kernel, 1}));
      if (plan.shape.empty()) plan.shape = shape_text(problem_for(launch, stage, fusion), target.facts);
    }
    append_stage(plan, parts, options);
  }
  return GemvPlan{std::move(plan), seconds};
}

}  // namespace anygemm::host
