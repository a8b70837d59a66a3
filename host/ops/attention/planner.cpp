#include "host/ops/attention/planner.h"

#include <algorithm>
#include <limits>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/ops/attention/cost_model.h"
#include "host/ops/attention/schedule.h"
#include "host/ops/attention/shape.h"
#include "host/ops/tuning/distance.h"
#include "host/ops/tuning/table.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostFillingSplit = 256;
// A fixed-point item that stores its own result cannot stop among its keys, whatever the time budget.
constexpr double kMostWholeSeconds = 2e-3;
// In generation, the weights drive a kernel's code out of every cache between two layers, and it comes back
// from memory an instruction at a time. These costs are from the tokens a second of an H100. A benchmark does
// not show them.
constexpr double kColdMatrixSeconds = 23e-6;
constexpr double kColdLongStepSeconds = 5e-6;  // More, for a matrix kernel with steps of over 32 keys.
constexpr double kColdScalarSeconds = 3e-6;
constexpr double kColdRowSeconds = 0.9e-6;
constexpr double kColdMergeSeconds = 3e-6;
// A device that keeps to a least occupancy has had none of those timed. There, a few rows on matrix units
// leave a third of the scalar kernel's subgroups in flight to hide the loads.
constexpr double kFewRowsCaution = 1.5;
// Where registers are scarce every matrix kernel spills, so those are left to the tuner.
constexpr double kSpillCaution = 8;

double cold_seconds(const Attention& attention, const AttentionKernel& kernel, const Chunks& chunks,
                    const Target& target) {
  if (attention.queries != 1 || target.quirks.least_occupancy != 0) return 0;
  const double main = kernel.uses_matrix_units
                          ? kColdMatrixSeconds + (kernel.step > 32 ? kColdLongStepSeconds : 0)
                          : kColdScalarSeconds + (kernel.rows() * kColdRowSeconds);
  return writes_output(attention, chunks) ? main : main + kColdMergeSeconds;
}

double estimate(const Attention& attention, const AttentionKernel& kernel, const AttentionCosts& costs,
                const Chunks& chunks, const Target& target) {
  const uint64_t tiles = saturating_multiply(
      attention.batches,
      attention.key_heads * divide_up(attention.queries * attention.group(), kernel.rows()));
  double seconds = costs.main_seconds(saturating_multiply(tiles, chunks.count), chunks.steps, kSaturated);
  if (target.quirks.has_scarce_registers && kernel.uses_matrix_units) seconds *= kSpillCaution;
  if (target.quirks.least_occupancy != 0 && kernel.uses_matrix_units &&
      2 * attention.queries * attention.group() < kernel.mma_m)
    seconds *= kFewRowsCaution;
  seconds += cold_seconds(attention, kernel, chunks, target);
  if (kernel.is_fixed_point && kernel.uses_matrix_units) {
    const auto blocks = static_cast<double>(attention.batches * attention.key_heads) *
                        static_cast<double>(chunks.count * chunks.steps);
    seconds += costs.pack_seconds(blocks);
  }
  if (writes_output(attention, chunks)) return seconds;
  // The totals are cleared, and the keys are visited in two passes.
  if (kernel.is_fixed_point) seconds += costs.pass_seconds(0, 0) + costs.main_seconds(1, 0, 1);
  const double output_bytes = (kernel.is_fixed_point ? 32.0 : 4.0) *
                              static_cast<double>(attention.batches * attention.queries) *
                              static_cast<double>(attention.heads * attention.value_dim);
  return seconds + costs.pass_seconds(output_bytes * static_cast<double>(chunks.count + 1),
                                      static_cast<double>(chunks.count) / 16);
}

// The best splits are small, or just fill the compute units a whole number of times.
std::vector<uint64_t> splits_to_try(const Attention& attention, const AttentionKernel& kernel,
                                    const Target& target) {
  const uint64_t tiles = saturating_multiply(
      attention.batches,
      attention.key_heads * divide_up(attention.queries * attention.group(), kernel.rows()));
  std::vector<uint64_t> splits{1};
  if (kernel.is_fixed_point) splits.push_back(2);
  for (const uint64_t halves : {1U, 2U, 4U, 6U, 8U, 12U, 16U}) {
    const uint64_t split = std::min(halves * target.compute_units() / 2 / tiles, kMostFillingSplit);
    if (split > splits.back()) splits.push_back(split);
  }
  return splits;
}

bool is_named(const AttentionKernel& kernel, const std::string& name) {
  const std::string text = ascii_lower_case(std::string(trimmed(name)));
  return text == kernel.family() || text == name_of(kernel);
}

bool is_avoided(const AttentionKernel& kernel, const PlanOptions& options) {
  return std::ranges::any_of(options.avoided_kernels,
                             [&](const std::string& name) { return is_named(kernel, name); });
}

std::string forced_name(const PlanOptions& options) {
  return ascii_lower_case(std::string(trimmed(options.forced_kernel)));
}

std::vector<AttentionChoice> allowed_choices(const Attention& attention, const Target& target,
                                             const PlanOptions& options) {
  const std::string forced = forced_name(options);
  std::vector<AttentionChoice> choices;
  if (forced.empty() || forced == "matrix" || forced == "scalar") {
    for (const AttentionKernel& kernel : attention_kernels(attention, target)) {
      if (forced.empty() || forced == kernel.family()) choices.push_back({kernel});
    }
    if (choices.empty()) {
      throw Error(Failure::unsupported,
                  "forced_kernel is " + forced +
                      ", and no kernel of that family can run this attention on this device");
    }
  } else {
    choices.push_back(parse_attention_kernel(options.forced_kernel));
    const std::string fault = why_illegal(choices[0].kernel, attention, target);
    if (!fault.empty())
      throw Error(Failure::unsupported, "the kernel " + forced + " cannot run this: " + fault);
  }
  std::erase_if(choices, [&](const AttentionChoice& choice) { return is_avoided(choice.kernel, options); });
  if (choices.empty())
    throw Error(Failure::unsupported, "avoided_kernels leaves no kernel for this attention");
  return choices;
}

// `choices` are sorted, and stay so. A table only proposes: why_illegal has the last word.
void add_tuned(std::vector<EstimatedChoice>& choices, const Attention& attention, const Target& target,
               const PlanOptions& options) {
  const AttentionShape shape = shape_of(attention);
  if (shape.keys == 0) return;
  const std::string forced = forced_name(options);
  const double untuned_seconds = choices.front().seconds;
  std::vector<TunedAttention> proposals = tuning_of(target.facts).proposals_for(shape);
  // Each goes in front of its equals, so the nearest wins a tie.
  std::ranges::reverse(proposals);
  for (const TunedAttention& tuned : proposals) {
    const AttentionKernel& kernel = tuned.choice.kernel;
    if ((!forced.empty() && forced != kernel.family()) || is_avoided(kernel, options) ||
        (kernel.uses_matrix_units && target.quirks.avoid_matrix_units) ||
        !why_illegal(kernel, attention, target).empty()) {
      continue;
    }
    // A split suits only the sizes that it was measured on.
    EstimatedChoice proposal =
        with_best_split(attention, {kernel, tuned.distance == 0 ? tuned.choice.split : 0}, target);
    proposal.seconds *= tuned.weight;
    proposal.is_tuned = true;
    // A measurement of these sizes, or nearly these, outranks any estimate.
    if (tuned.distance <= kSmallDifference) proposal.seconds = std::min(proposal.seconds, untuned_seconds);
    const auto same =
        std::ranges::find(choices, kernel, [](const EstimatedChoice& other) { return other.choice.kernel; });
    if (same != choices.end()) {
      if (same->seconds < proposal.seconds) continue;
      choices.erase(same);
    }
    choices.insert(std::ranges::lower_bound(choices, proposal.seconds, {}, &EstimatedChoice::seconds),
                   proposal);
  }
}

}  // namespace

EstimatedChoice with_best_split(const Attention& attention, const AttentionChoice& choice,
                                const Target& target) {
  const AttentionCosts costs(choice.kernel, attention, target);
  EstimatedChoice best{choice, std::numeric_limits<double>::infinity()};
  for (const uint64_t split : choice.split != 0 ? std::vector<uint64_t>{choice.split}
                                                : splits_to_try(attention, choice.kernel, target)) {
    const Chunks chunks = chunks_of(attention, choice.kernel, target, split);
    if (choice.split == 0 && choice.kernel.is_fixed_point && chunks.steps > 1 &&
        writes_output(attention, chunks) && costs.main_seconds(1, chunks.steps, 1) > kMostWholeSeconds) {
      continue;
    }
    const double seconds = estimate(attention, choice.kernel, costs, chunks, target);
    if (seconds < best.seconds)
      best = {{choice.kernel, static_cast<uint32_t>(std::max<uint64_t>(chunks.count, 1))}, seconds};
  }
  return best;
}

double cold_code_seconds(const Attention& attention, const AttentionChoice& choice, const Target& target) {
  return cold_seconds(attention, choice.kernel, chunks_of(attention, choice.kernel, target, choice.split),
                      target);
}

std::vector<EstimatedChoice> attention_choices(const Attention& attention, const DeviceFacts& facts,
                                               const PlanOptions& options) {
  validate(attention);
  if (attention.is_empty()) return {};
  const Target target(facts);
  std::vector<EstimatedChoice> choices;
  for (const AttentionChoice& choice : allowed_choices(attention, target, options))
    choices.push_back(with_best_split(attention, choice, target));
  std::ranges::stable_sort(choices, {}, &EstimatedChoice::seconds);
  add_tuned(choices, attention, target, options);
  return choices;
}

uint64_t least_workspace_bytes(const Attention& attention, const DeviceFacts& facts,
                               const PlanOptions& options) {
  const std::vector<EstimatedChoice> choices = attention_choices(attention, facts, options);
  if (choices.empty()) return 0;
  const auto& [kernel, split] = choices.front().choice;
  return rounds_of(attention, kernel, chunks_of(attention, kernel, Target(facts), split), Target(facts), 0)
      .workspace_bytes;
}

Plan make_attention_plan(const Attention& attention, const DeviceFacts& facts, const PlanOptions& options) {
  validate(options);
  const std::vector<EstimatedChoice> choices = attention_choices(attention, facts, options);
  if (choices.empty()) return {.kernel = "attention"};

  const Target target(facts);
  const auto& [kernel, split] = choices.front().choice;
  const Chunks chunks = chunks_of(attention, kernel, target, split);
  const Rounds rounds = rounds_of(attention, kernel, chunks, target, options.workspace_limit);
  if (rounds.workspace_bytes > options.workspace_limit) {
    throw Error(Failure::invalid_argument, "workspace_limit is " + std::to_string(options.workspace_limit) +
                                               ", and this attention needs at least " +
                                               std::to_string(rounds.workspace_bytes) + " bytes");
  }
  Plan plan = schedule({attention, kernel, chunks, rounds, target}, options);
  plan.kernel = name_of(choices.front().choice);
  if (const AttentionShape shape = shape_of(attention); shape.keys != 0) plan.shape = text_of(shape);
  plan.is_tuned = choices.front().is_tuned;
  plan.tile = {kernel.rows(), static_cast<uint32_t>(attention.value_dim), kernel.step};
  plan.split = split;
  plan.skips_work = attention.has_mask || attention.is_causal || attention.window != 0;
  plan.workspace_bytes = rounds.workspace_bytes;
  plan.needs = operand_needs(attention);
  plan.needs.bytes.at(static_cast<size_t>(Operand::workspace)) = rounds.workspace_bytes;
  plan.needs.alignment.at(static_cast<size_t>(Operand::workspace)) = kWorkspaceAlignment;
  return plan;
}

}  // namespace anygemm::host
