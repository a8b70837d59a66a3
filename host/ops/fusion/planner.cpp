#include "host/ops/fusion/planner.h"

#include <algorithm>
#include <optional>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/ops/fusion/one_dispatch.h"
#include "host/ops/fusion/row_pass.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/plan/plan_builder.h"
#include "host/plan/splice.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kSectionAlignment = 128;
// Every workgroup of a GEMV kernel norms every token. On an H200 each token adds this share of its time.
constexpr double kNormShare = 0.04;
// Under the default budget no portable slice is longer, so GEMMs that take longer run one after the other.
constexpr double kMostPortableSideBySide = 0.8e-3;

bool names_gemv(const std::string& name) {
  const std::optional<Family> family = family_named(name);
  return family_of(family ? *family : parse_kernel(name).kernel.family).is_gemv;
}

// The form in which a GEMM would have its B packed, if a row pass can write that.
Packing packing_for_b(const Problem& problem, const DeviceFacts& facts) {
  if (problem.routing.experts != 0) return Packing::none;
  const Packing packing =
      make_packing_plan(problem, Operand::b, Direction::pack, facts, {.listing = Listing::window})
          .packed.packing;
  return packing == Packing::plain ? Packing::none : packing;
}

Problem with_packed_b(Problem problem, Packing packing) {
  problem.b = {.type = problem.b.type, .layout = Layout::column_major, .packing = packing};
  return problem;
}

// Infinite if no kernel can run it.
Candidate best_of(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options) {
  const std::vector<Candidate> ranked = rank_candidates(problem, facts, options);
  if (!ranked.empty() && ranked.front().rejection.empty()) return ranked.front();
  return {.seconds = std::numeric_limits<double>::infinity()};
}

// A fusion as GEMMs between two passes. All is chosen without regard to the limits, which must change no bit.
class Sequence {
 public:
  Sequence(const Fusion& fusion, const Target& target, const PlanOptions& options)
      : fusion_(fusion), target_(target), choosing_{.avoided_kernels = options.avoided_kernels} {
    for (const Family gemv : {Family::gemv, Family::gemv_matrix})
      choosing_.avoided_kernels.emplace_back(family_name(gemv));
    // The last wave of all the GEMMs must lie in the last one.
    choosing_.may_split_tail = 2 * fusion.problems.back().m >= stacked().m;
    const std::vector<std::string_view> parts = parts_of(options.forced_kernel, "+");
    if (parts.size() > 1) {
      follow(parts, options.forced_kernel);
    } else {
      choosing_.forced_kernel = options.forced_kernel;
      choose();
    }
  }

  // The estimate for the GEMMs side by side, with the passes.
  [[nodiscard]] double seconds() const { return seconds_; }

  [[nodiscard]] uint64_t least_workspace() const {
    uint64_t bytes = input_bytes();
    for (size_t group = 0; group < kernels_.size(); ++group) bytes += least_of(group);
    return bytes;
  }

  [[nodiscard]] Plan plan(const PlanOptions& options) const {
    const bool is_limited = options.workspace_limit != kSaturated;
    uint64_t spare = options.workspace_limit;
    const uint64_t needed = is_limited ? least_workspace() : 0;
    if (needed > spare) {
      throw Error(Failure::invalid_argument, "workspace_limit is " + std::to_string(spare) +
                                                 " bytes, and this fusion needs at least " +
                                                 std::to_string(needed));
    }
    spare -= needed;
    Plan plan{.workspace_bytes = input_bytes()};
    std::vector<Plan> parts;
    for (size_t group = 0; group < kernels_.size(); ++group) {
      PlanOptions own = options;
      own.forced_kernel = kernels_[group];
      own.avoided_kernels = choosing_.avoided_kernels;
      const uint64_t least = is_limited ? least_of(group) : 0;
      own.workspace_limit = least + spare / kSectionAlignment * kSectionAlignment;
      Plan& part =
          parts.emplace_back(in_group(group, [&] { return make_plan(member(group), target_.facts, own); }));
      move_operands(part, group, plan.workspace_bytes);
      const uint64_t taken = round_up(part.workspace_bytes, kSectionAlignment);
      plan.workspace_bytes += taken;
      spare -= std::max(taken, least) - least;
      plan.headroom = std::max(plan.headroom, part.headroom);
    }
    if (has_input_pass())
      append_stage(plan, std::array{plan_input_pass(fusion_, input_form(), target_, options)}, options);
    append_stage(plan, parts, options);
    if (fusion_.stages.combines())
      append_stage(plan, std::array{plan_result_pass(fusion_, result_packing_, target_, options)}, options);
    plan.kernel = name_with(parts);
    plan.shape = shape_text(stacked(), target_.facts);
    return plan;
  }

  [[nodiscard]] uint64_t packed_result_bytes() const {
    if (result_packing_ == Packing::none) return 0;
    return row_form(first().d.type, first().n, first().m, result_packing_, target_).bytes();
  }

 private:
  [[nodiscard]] const Problem& first() const { return fusion_.problems.front(); }
  [[nodiscard]] bool is_normed() const { return fusion_.stages.norm != Norm::none; }
  [[nodiscard]] bool has_input_pass() const { return is_normed() || input_packing_ != Packing::none; }

  [[nodiscard]] RowForm input_form() const {
    return row_form(is_normed() ? Type::f32 : first().b.type, token_count(first()) * input_slots(first()),
                    first().k, input_packing_, target_);
  }

  [[nodiscard]] uint64_t input_bytes() const {
    return has_input_pass() ? round_up(input_form().bytes(), kSectionAlignment) : 0;
  }

  // A problem as its GEMM sees it, between the passes.
  [[nodiscard]] Problem member(size_t group) const {
    Problem problem = fusion_.problems[group];
    if (fusion_.stages.has_expert_biases) problem.bias = Bias::none;
    if (!has_input_pass()) return problem;
    const uint64_t slots = input_slots(problem);
    problem.b = {.type = is_normed() ? Type::f32 : problem.b.type,
                 .layout = Layout::column_major,
                 .batch_stride = {slots > 1 ? problem.k : 0, slots * problem.k}};
    return input_packing_ == Packing::none ? problem : with_packed_b(problem, input_packing_);
  }

  [[nodiscard]] Problem stacked() const {
    uint64_t rows = 0;
    for (const Problem& problem : fusion_.problems) rows += problem.m;
    return stacked_problem(member(0), rows);
  }

  [[nodiscard]] uint64_t least_of(size_t group) const {
    const PlanOptions own{.forced_kernel = kernels_[group], .avoided_kernels = choosing_.avoided_kernels};
    return round_up(least_workspace_bytes(member(group), target_.facts, own), kSectionAlignment);
  }

  // The packing that all the GEMMs would give B.
  [[nodiscard]] Packing common_packing() const {
    if (first().b.packing != Packing::none) return Packing::none;
    const Packing packing = packing_for_b(member(0), target_.facts);
    for (size_t group = 1; group < fusion_.problems.size(); ++group) {
      if (packing_for_b(member(group), target_.facts) != packing) return Packing::none;
    }
    return packing;
  }

  void follow(std::span<const std::string_view> parts, const std::string& name) {
    const auto is_pass = [](std::string_view part) {
      return part == kRowPassName || part == kPackingPassName;
    };
    if (parts.front() == kPackingPassName) input_packing_ = common_packing();
    if (parts.back() == kPackingPassName && fusion_.next)
      result_packing_ = packing_for_b(*fusion_.next, target_.facts);
    kernels_ = kernels_in(name);
    if (kernels_.size() != fusion_.problems.size() || is_pass(parts.front()) != has_input_pass() ||
        is_pass(parts.back()) != fusion_.stages.combines()) {
      throw Error(Failure::invalid_argument,
                  "kernel \"" + name + "\" does not name the passes and GEMMs of this fusion");
    }
  }

  [[nodiscard]] Candidate estimate() const {
    Candidate best = best_of(stacked(), target_.facts, choosing_);
    if (has_input_pass())
      best.seconds += plan_input_pass(fusion_, input_form(), target_, {.listing = Listing::window}).seconds;
    return best;
  }

  // At the batch level a GEMM's types choose its family, which a forced kernel would override.
  [[nodiscard]] bool keeps_order(size_t group, const std::string& kernel) const {
    if (first().determinism != Determinism::batch) return true;
    const std::string own = best_of(member(group), target_.facts, choosing_).kernel;
    return !own.empty() &&
           batch_family(parse_kernel(own).kernel.family) == batch_family(parse_kernel(kernel).kernel.family);
  }

  // The GEMMs run side by side, so one kernel that suits all their rows together beats each one's own best.
  void choose() {
    Candidate best = estimate();
    if (const Packing packing = common_packing(); packing != Packing::none) {
      input_packing_ = packing;
      if (const Candidate packed = estimate(); packed.seconds < best.seconds) {
        best = packed;
      } else {
        input_packing_ = Packing::none;
      }
    }
    seconds_ = best.seconds;
    if (first().determinism == Determinism::portable && best.seconds > kMostPortableSideBySide)
      best.kernel.clear();
    for (size_t group = 0; group < fusion_.problems.size(); ++group) {
      PlanOptions own = choosing_;
      own.forced_kernel = best.kernel;
      if (group + 1 != fusion_.problems.size() && best.kernel.ends_with("-tail"))
        own.forced_kernel = name_of({parse_kernel(best.kernel).kernel, 1});
      const bool suits = !best.kernel.empty() && !best_of(member(group), target_.facts, own).kernel.empty() &&
                         keeps_order(group, best.kernel);
      kernels_.push_back(suits ? own.forced_kernel : choosing_.forced_kernel);
    }
    if (!fusion_.stages.combines()) return;
    const Packing packing = fusion_.next ? packing_for_b(*fusion_.next, target_.facts) : Packing::none;
    if (packing != Packing::none &&
        best_of(with_packed_b(*fusion_.next, packing), target_.facts, {}).seconds <=
            best_of(*fusion_.next, target_.facts, {}).seconds) {
      result_packing_ = packing;
    }
    seconds_ += plan_result_pass(fusion_, result_packing_, target_, {.listing = Listing::window}).seconds;
  }

  // A GEMM was planned as if it were alone, with group 0's operands and a workspace of its own.
  void move_operands(Plan& part, size_t group, uint64_t workspace_offset) const {
    for (Dispatch& dispatch : part.dispatches) {
      for (AddressPatch& patch : dispatch.patches) {
        if (patch.operand == Operand::workspace) {
          patch.offset += workspace_offset;
        } else if (patch.operand == Operand::b) {
          if (has_input_pass()) patch.operand = Operand::workspace;
        } else if (patch.operand != Operand::marks && patch.operand != Operand::ids) {
          patch.group = static_cast<uint32_t>(group);
        }
      }
    }
  }

  [[nodiscard]] std::string name_with(std::span<const Plan> parts) const {
    const auto pass_name = [](Packing packing) {
      return packing == Packing::none ? kRowPassName : kPackingPassName;
    };
    std::string name(has_input_pass() ? pass_name(input_packing_) : "");
    for (const Plan& part : parts) name.append(name.empty() ? "" : "+").append(part.kernel);
    if (fusion_.stages.combines()) name.append("+").append(pass_name(result_packing_));
    return name;
  }

  const Fusion& fusion_;
  const Target& target_;
  PlanOptions choosing_;
  Packing input_packing_ = Packing::none;
  Packing result_packing_ = Packing::none;
  std::vector<std::string> kernels_;
  double seconds_ = 0;
};

// The names of the GEMV kernels, if those are to run the fusion.
std::vector<std::string> chosen_gemvs(const Fusion& fusion, const Target& target,
                                      const PlanOptions& options) {
  if (!options.forced_kernel.empty()) {
    std::vector<std::string> names = kernels_in(options.forced_kernel);
    if (names.empty() || !names_gemv(names.front())) names.clear();
    return names;
  }
  const Problem& first = fusion.problems.front();
  std::string fault;
  const PlanOptions unlimited{.avoided_kernels = options.avoided_kernels};
  const std::optional<GemvPlan> found = plan_in_gemvs(fusion, target, unlimited, {}, fault);
  const double norms = fusion.stages.norm != Norm::none ? static_cast<double>(first.n) : 0;
  if (!found || Sequence(fusion, target, unlimited).seconds() < found->seconds * (1 + kNormShare * norms))
    return {};
  return kernels_in(found->plan.kernel);
}

}  // namespace

Plan make_fusion_plan(const Fusion& fusion, const DeviceFacts& facts, const PlanOptions& options) {
  const Fusion valid = validated(fusion);
  validate(options);
  const Target target(facts);
  PlanOptions whole = options;
  whole.listing = Listing::whole;
  Plan plan;
  uint64_t packed_result_bytes = 0;
  if (!is_empty(valid.problems.front())) {
    if (const std::vector<std::string> names = chosen_gemvs(valid, target, options); names.empty()) {
      const Sequence sequence(valid, target, options);
      plan = sequence.plan(whole);
      packed_result_bytes = sequence.packed_result_bytes();
    } else {
      std::string fault;
      std::optional<GemvPlan> found = plan_in_gemvs(valid, target, whole, names, fault);
      if (!found) throw Error(Failure::unsupported, options.forced_kernel + ": " + fault);
      plan = std::move(found->plan);
    }
  }
  set_needs(plan, valid, target, packed_result_bytes);
  return plan;
}

uint64_t least_workspace_bytes(const Fusion& fusion, const DeviceFacts& facts, const PlanOptions& options) {
  const Fusion valid = validated(fusion);
  const Target target(facts);
  if (is_empty(valid.problems.front()) || !chosen_gemvs(valid, target, options).empty()) return 0;
  return Sequence(valid, target, options).least_workspace();
}

std::vector<std::string> kernels_in(std::string_view name) {
  std::vector<std::string> kernels;
  for (const std::string_view part : parts_of(name, "+")) {
    if (part != kRowPassName && part != kPackingPassName) kernels.emplace_back(part);
  }
  return kernels;
}

MatrixDesc result_as_b(const Fusion& fusion, const Plan& plan, const DeviceFacts& facts) {
  if (!fusion.next || !plan.kernel.ends_with(std::string("+").append(kPackingPassName)))
    return fusion.problems.front().d;
  return with_packed_b(*fusion.next, packing_for_b(*fusion.next, facts)).b;
}

}  // namespace anygemm::host
