#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <variant>
#include <vector>

#include "host/cpu/portable/levels.h"
#include "host/device/choice.h"
#include "host/device/facts_json.h"
#include "host/managed/listing.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/ops/attention/planner.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/tools/cli/commands.h"
#include "host/tools/cli/synthetic_problem.h"
#include "host/tools/common/report.h"
#include "host/tools/tune/subject.h"

// `anygemm plan`: prints the plan for a GEMM or an attention, and why each other kernel was not chosen. It
// runs nothing.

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
  std::variant<Problem, Attention> problem;
  Plan plan;
  std::vector<Candidate> others;
  double own_seconds = 0;  // The estimate with which the others' are compared.
  bool has_budget = false;
};

Explanation explain(const Problem& problem, const DeviceFacts& facts, PlanOptions options) {
  Explanation explanation{.problem = problem, .plan = make_plan(problem, facts, options)};
  explanation.own_seconds = explanation.plan.seconds;
  // A forced kernel is compared with those that the planner would have considered.
  options.forced_kernel.clear();
  if (!is_empty(problem)) explanation.others = rank_candidates(problem, facts, options);
  return explanation;
}

Explanation explain(const Attention& attention, const DeviceFacts& facts, const PlanOptions& options) {
  Explanation explanation{.problem = attention, .plan = make_attention_plan(attention, facts, options)};
  explanation.own_seconds = explanation.plan.seconds;
  for (const EstimatedChoice& other : attention_choices(attention, facts)) {
    // Unlike the plan's, these estimates leave out the slicing and the pass over the mask.
    if (name_of(other.choice) == explanation.plan.kernel) explanation.own_seconds = other.seconds;
    const AttentionKernel& kernel = other.choice.kernel;
    explanation.others.push_back(
        {.kernel = name_of(other.choice),
         .tile = {kernel.rows(), static_cast<uint32_t>(attention.value_dim), kernel.step},
         .seconds = other.seconds});
  }
  return explanation;
}

Json attention_json(const Attention& attention) {
  return {{"queries", attention.queries},
          {"keys", attention.keys},
          {"heads", attention.heads},
          {"key_heads", attention.key_heads},
          {"key_dim", attention.key_dim},
          {"value_dim", attention.value_dim},
          {"batches", attention.batches},
          {"q_type", info(attention.q.type).name},
          {"k_type", info(attention.k.type).name},
          {"v_type", info(attention.v.type).name},
          {"has_mask", attention.has_mask},
          {"causal", attention.is_causal},
          {"determinism", level_name(attention.determinism)}};
}

double longest_slice_seconds(const Plan& plan) {
  return plan.slices.empty() ? 0 : std::ranges::max(plan.slices, {}, &Slice::seconds).seconds;
}

void print_as_json(const Explanation& explanation) {
  const Plan& plan = explanation.plan;
  const auto* gemm = std::get_if<Problem>(&explanation.problem);
  const auto* attention = std::get_if<Attention>(&explanation.problem);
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
              {"problem", gemm != nullptr ? problem_json(*gemm) : Json()},
              {"attention", attention != nullptr ? attention_json(*attention) : Json()},
              {"shape", plan.shape},
              {"kernel", plan.kernel},
              {"tuned", plan.is_tuned},
              {"tile", plan.tile},
              {"split", plan.split},
              {"workspace_bytes", plan.workspace_bytes},
              {"estimated_seconds", plan.seconds},
              {"slices", plan.slices.size()},
              {"longest_slice_seconds", longest_slice_seconds(plan)},
              {"passes", passes},
              {"others", others}});
}

void print_choice(const Plan& plan) {
  print_field("kernel", plan.kernel);
  if (!plan.shape.empty()) print_field("shape", plan.shape);
  if (plan.is_tuned) print_field("chosen by", "a tuning table");
}

void print_cost(const Plan& plan, const std::string& rate) {
  print_field("workspace", bytes_text(plan.workspace_bytes));
  print_field("estimate", fmt::format("{} ({})", rate, seconds_text(plan.seconds)));
}

void print_summary(const Problem& problem, const Plan& plan) {
  print_field("GEMM", problem_text(problem));
  print_field("determinism", level_name(problem.determinism));
  if (is_empty(problem)) {
    print_field("kernel", "none, because the result is empty");
    return;
  }
  print_choice(plan);
  print_field("tile", fmt::format("{} x {} x {} (M x N x K)", plan.tile[0], plan.tile[1], plan.tile[2]));
  const char* split_tiles = parse_kernel(plan.kernel).splits_tail ? ", in the tail wave of tiles only" : "";
  print_field("split-K", plan.split == 1 ? "none" : counted(plan.split, "split") + split_tiles);
  print_cost(plan, rate_text(problem, plan.seconds));
}

void print_summary(const Attention& attention, const Plan& plan) {
  print_field("attention",
              fmt::format("{} {} over {}, {} on {}", attention.queries,
                          attention.queries == 1 ? "query" : "queries", counted(attention.keys, "key"),
                          counted(attention.heads, "head"), counted(attention.key_heads, "key head")));
  print_field("determinism", level_name(attention.determinism));
  print_choice(plan);
  print_field("tile",
              fmt::format("{} x {} x {} (rows x values x keys)", plan.tile[0], plan.tile[1], plan.tile[2]));
  print_field("split", plan.split == 1 ? "none" : counted(plan.split, "chunk") + " of the keys");
  print_cost(plan, flops_text(flops_of(attention) / plan.seconds));
}

void print_as_text(const Explanation& explanation) {
  const Plan& plan = explanation.plan;
  print_field("device", explanation.device);
  std::visit([&](const auto& problem) { print_summary(problem, plan); }, explanation.problem);
  if (explanation.has_budget && !plan.slices.empty()) {
    print_field("slices", fmt::format("{}, of at most {}", plan.slices.size(),
                                      seconds_text(longest_slice_seconds(plan))));
  }
  const std::vector<Pass> passes = passes_of(plan);
  // Very long work repeats its passes many times over.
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
    const std::string reason = other.rejection.empty() ? fmt::format("estimated at {}, {:.2f} times as long",
                                                                     seconds_text(other.seconds),
                                                                     other.seconds / explanation.own_seconds)
                                                       : other.rejection;
    fmt::print("  {:<{}}  {}\n", other.kernel, width, reason);
  }
}

// As a managed device would set them. It leaves half of the budget for errors of the estimate.
PlanOptions options_of(const PlanRequest& request) {
  PlanOptions options = request.gemm.planning;
  options.load_percent = request.limits.load_percent.value_or(options.load_percent);
  options.slice_seconds = request.limits.budget_seconds.value_or(0) / 2;
  return options;
}

// Bad input is reported before a missing device.
Explanation explain(const CommonOptions& common, const PlanRequest& request) {
  std::optional<AnyShape> shape;
  Problem problem;
  if (request.shape) {
    shape = parse_any_shape(*request.shape);
  } else {
    if (request.sizes_given != request.sizes.size())
      refuse("plan needs M, N and K, or --shape.\nRun with --help for the usage.");
    problem = synthetic_problem(request);
    validate(problem);
  }
  const DeviceFacts facts = with_user_tuning(facts_to_plan_for(common, request), instance_options());
  if (request.gemm.pack) problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  const Request work = shape ? tune::subject_for(*shape, facts).request : Request(problem);
  const auto* attention = std::get_if<Attention>(&work);
  Explanation explanation = attention != nullptr
                                ? explain(*attention, facts, options_of(request))
                                : explain(std::get<Problem>(work), facts, options_of(request));
  explanation.device = facts.name;
  explanation.has_budget = request.limits.budget_seconds.has_value();
  std::erase_if(explanation.others,
                [&](const Candidate& other) { return other.kernel == explanation.plan.kernel; });
  return explanation;
}

}  // namespace

ExitStatus run_plan(const CommonOptions& common, const PlanRequest& request) {
  const Explanation explanation = explain(common, request);
  (common.json ? print_as_json : print_as_text)(explanation);
  return ExitStatus::done;
}

}  // namespace anygemm::host
