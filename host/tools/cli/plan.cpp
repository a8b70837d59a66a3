#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "host/cpu/portable/levels.h"
#include "host/device/choice.h"
#include "host/device/facts_json.h"
#include "host/managed/listing.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/tools/cli/commands.h"
#include "host/tools/cli/synthetic_problem.h"
#include "host/tools/common/report.h"

// `anygemm plan`: prints the plan for a GEMM, and why each other kernel was not chosen. It runs nothing.

namespace anygemm::host {
namespace {

DeviceFacts facts_to_plan_for(const CommonOptions& common, const PlanRequest& request) {
  require_vulkan_device(common, "plan");
  if (request.device_file) {
    const std::vector<DeviceFacts> devices = load_all_facts(*request.device_file);
    return devices.at(choose_device(devices, common.device));
  }
  const std::vector<DeviceListing> devices = list_devices(instance_options());
  return devices.at(choose_listed_device(devices, common.device)).facts;
}

// Consecutive dispatches of one pipeline.
struct Pass {
  uint32_t pipeline = 0;
  std::string shader;
  uint64_t dispatches = 0;
  uint64_t workgroups = 0;
};

std::vector<Pass> passes_of(const Plan& plan) {
  std::vector<Pass> passes;
  for (const Dispatch& dispatch : plan.dispatches) {
    if (passes.empty() || passes.back().pipeline != dispatch.pipeline) {
      passes.push_back(
          {.pipeline = dispatch.pipeline, .shader = plan.pipelines.at(dispatch.pipeline).module});
    }
    ++passes.back().dispatches;
    passes.back().workgroups += dispatch.workgroups;
  }
  return passes;
}

struct Explanation {
  std::string device;
  Problem problem;
  Plan plan;
  std::vector<Candidate> others;
};

void print_as_json(const Explanation& explanation) {
  const Plan& plan = explanation.plan;
  Json passes = Json::array();
  for (const Pass& pass : passes_of(plan)) {
    passes.push_back(
        {{"shader", pass.shader}, {"dispatches", pass.dispatches}, {"workgroups", pass.workgroups}});
  }
  Json others = Json::array();
  for (const Candidate& other : explanation.others) {
    const bool can_run = other.rejection.empty();
    others.push_back({{"kernel", other.kernel},
                      {"tile", other.tile},
                      {"estimated_seconds", can_run ? Json(other.seconds) : Json()},
                      {"rejection", can_run ? Json() : Json(other.rejection)}});
  }
  print_json({{"device", explanation.device},
              {"problem", problem_json(explanation.problem)},
              {"shape", plan.shape},
              {"kernel", plan.kernel},
              {"tuned", plan.is_tuned},
              {"tile", plan.tile},
              {"split", plan.split},
              {"workspace_bytes", plan.workspace_bytes},
              {"estimated_seconds", plan.seconds},
              {"passes", passes},
              {"others", others}});
}

void print_as_text(const Explanation& explanation) {
  const Plan& plan = explanation.plan;
  print_field("device", explanation.device);
  print_field("GEMM", problem_text(explanation.problem));
  print_field("determinism", level_name(explanation.problem.determinism));
  if (is_empty(explanation.problem)) {
    print_field("kernel", "none, because the result is empty");
    return;
  }
  print_field("kernel", plan.kernel);
  if (!plan.shape.empty()) print_field("shape", plan.shape);
  if (plan.is_tuned) print_field("chosen by", "a tuning table");
  print_field("tile", fmt::format("{} x {} x {} (M x N x K)", plan.tile[0], plan.tile[1], plan.tile[2]));
  const char* split_tiles = parse_kernel(plan.kernel).splits_tail ? ", in the tail wave of tiles only" : "";
  print_field("split-K", plan.split == 1 ? "none" : counted(plan.split, "split") + split_tiles);
  print_field("workspace", bytes_text(plan.workspace_bytes));
  print_field("estimate", fmt::format("{} ({})", rate_text(explanation.problem, plan.seconds),
                                      seconds_text(plan.seconds)));
  const std::vector<Pass> passes = passes_of(plan);
  // A very long GEMM repeats its passes many times over.
  constexpr size_t kMostPassesShown = 8;
  for (size_t i = 0; i < std::min(passes.size(), kMostPassesShown); ++i) {
    print_field(fmt::format("pass {}", i + 1),
                fmt::format("{}: {} in {}", passes[i].shader, counted(passes[i].workgroups, "workgroup"),
                            counted(passes[i].dispatches, "dispatch", "es")));
  }
  if (passes.size() > kMostPassesShown)
    print_field("", fmt::format("and {} more", passes.size() - kMostPassesShown));

  size_t width = 0;
  for (const Candidate& other : explanation.others) width = std::max(width, other.kernel.size());
  if (width != 0)
    fmt::print("\nThe other kernels, with their estimated times or the reasons why they cannot run:\n");
  for (const Candidate& other : explanation.others) {
    const std::string reason = other.rejection.empty()
                                   ? fmt::format("estimated at {}, {:.2f} times as long",
                                                 seconds_text(other.seconds), other.seconds / plan.seconds)
                                   : other.rejection;
    fmt::print("  {:<{}}  {}\n", other.kernel, width, reason);
  }
}

}  // namespace

ExitStatus run_plan(const CommonOptions& common, const PlanRequest& request) {
  Problem problem = synthetic_problem(request);
  validate(problem);
  const DeviceFacts facts = with_user_tuning(facts_to_plan_for(common, request), instance_options());
  if (request.gemm.pack) problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  // A forced kernel is compared with those that the planner would have considered.
  PlanOptions unforced = request.gemm.planning;
  unforced.forced_kernel.clear();
  Explanation explanation{.device = facts.name,
                          .problem = problem,
                          .plan = make_plan(problem, facts, request.gemm.planning),
                          .others = rank_candidates(problem, facts, unforced)};
  std::erase_if(explanation.others, [&](const Candidate& other) {
    return is_empty(problem) || other.kernel == explanation.plan.kernel;
  });
  (common.json ? print_as_json : print_as_text)(explanation);
  return ExitStatus::done;
}

}  // namespace anygemm::host
