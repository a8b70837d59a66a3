#include "host/ops/gemm/planner.h"

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/catalogue.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/schedule.h"
#include "host/ops/gemm/validate.h"
#include "host/ops/tuning/distance.h"
#include "host/ops/tuning/table.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

using std::to_string;

// The argument table and the expert routes aside, the workspace is no larger than the operands, or than this.
constexpr uint64_t kSmallWorkspaceBytes = 1024;
constexpr std::array<uint32_t, 13> kSplits{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, kMaxSplitK};
constexpr uint32_t kMostTailSplit = 16;

bool is_alike(const MatrixDesc& x, const MatrixDesc& y) {
  return x.type == y.type && x.layout == y.layout && x.transposed == y.transposed && x.packing == y.packing;
}

// The first field in which a group may not differ from another, and does; null if there is none.
const char* unlike_field(const Problem& x, const Problem& y) {
  if (!is_alike(x.a, y.a)) return "the type, layout or packing of a";
  if (!is_alike(x.b, y.b)) return "the type, layout or packing of b";
  if (!is_alike(x.c, y.c)) return "the type or layout of c";
  if (!is_alike(x.d, y.d)) return "the type or layout of d";
  if (x.bias != y.bias || x.bias_type != y.bias_type || x.activation != y.activation)
    return "its bias or activation";
  if (x.narrowing != y.narrowing) return "its narrowing";
  if (x.determinism != y.determinism) return "its determinism";
  const auto scaling = [](const Problem& p) { return std::tie(p.groups, p.has_a_scales, p.has_b_scales); };
  return scaling(x) != scaling(y) ? "its scales" : nullptr;
}

void check_one_order(std::span<const Problem> groups) {
  const auto has_k = [&](bool is_interleaved) {
    return std::ranges::any_of(groups, [&](const Problem& group) {
      return group.determinism == Determinism::batch && group.a.type != Type::i8 &&
             is_used(group, Operand::a) && (group.k >= kLeastInterleavedK) == is_interleaved;
    });
  };
  if (has_k(true) && has_k(false)) {
    throw Error(Failure::unsupported, "at the batch level, groups with a k below " +
                                          to_string(kLeastInterleavedK) +
                                          " add in another order than the rest; run them in a separate call");
  }
}

void validate(std::span<const Problem> groups) {
  validate_group_count(groups.size());
  for (size_t index = 0; index < groups.size(); ++index) {
    const Problem& group = groups[index];
    const auto name = [&] { return "group " + to_string(index); };
    in_group(index, [&] { validate(group); });
    if (group.batch_count != std::array<uint64_t, 2>{1, 1} || group.routing.experts != 0) {
      throw Error(Failure::invalid_argument,
                  name() + " has batches or routing, which a grouped GEMM does not allow");
    }
    if (const char* field = unlike_field(groups[0], group))
      throw Error(Failure::invalid_argument, name() + " differs from group 0 in " + field);
  }
  check_one_order(groups);
}

// A kernel or a whole family, as the options name one.
struct Selector {
  explicit Selector(const std::string& name) : family(family_named(name)) {
    if (!family) choice = parse_kernel(name);
  }

  [[nodiscard]] bool matches(const Kernel& kernel) const {
    return family ? kernel.family == *family : kernel == choice.kernel;
  }

  std::optional<Family> family;
  KernelChoice choice;
};

struct Registers {
  uint64_t demand = 0;
  uint64_t room = 0;

  [[nodiscard]] bool spill() const { return demand > room; }
};

struct Verdict {
  KernelChoice choice;
  std::string rejection;
  double seconds = 0;
  uint64_t workspace_limit = 0;
  Registers registers;
  double caution = 1;  // It multiplies the estimate in the ranking alone.
  // Over all splits, whatever the caller's limit; saturated if the kernel is illegal.
  uint64_t least_workspace_bytes = kSaturated;
  bool has_split = false;  // Some split has been accepted.
  bool is_tuned = false;
};

// Judges kernels for one GEMM. The time budget and the load limit play no part, so that they cannot change
// the order of summation.
class Judge {
 public:
  // `problems` is one Problem, or a span of them.
  template <typename Problems>
  Judge(const Problems& problems, const DeviceFacts& facts, const PlanOptions& options,
        const TrialCosts* costs = nullptr)
      : target_(facts),
        gemm_(problems, target_),
        limit_(std::min(options.workspace_limit, facts.max_allocation_bytes)),
        operand_bytes_(std::max(gemm_.operand_bytes(), kSmallWorkspaceBytes)),
        may_split_tail_(options.may_split_tail) {
    validate(options);
    gemm_.keeps_long_table = options.keeps_long_table;
    gemm_.has_norm = options.has_norm;
    gemm_.trial_costs = costs;
    for (const std::string& name : options.avoided_kernels) avoided_.emplace_back(name);
    if (!options.forced_kernel.empty()) forced_.emplace(options.forced_kernel);
    if (gemm_.has_fixed_order_at(Determinism::batch) && !forced_) batch_family_ = fastest_family();
  }

  // Those that can run come first, fastest first.
  [[nodiscard]] std::vector<Verdict> verdicts() const {
    std::vector<Verdict> all;
    if (is_named()) return {judge(forced_->choice)};
    for (const Kernel& kernel : catalogue(gemm_, target_)) {
      if (!forced_ || forced_->matches(kernel)) all.push_back(judge({kernel}));
    }
    reject_spills(all);
    const auto rank = [](const Verdict& verdict) {
      return std::pair{!verdict.rejection.empty(), verdict.caution * verdict.seconds};
    };
    std::ranges::stable_sort(all, {}, rank);
    add_tuned(all);
    std::ranges::stable_sort(all, {}, rank);
    return all;
  }

  [[nodiscard]] Tiling tiling(const KernelChoice& choice) const { return {gemm_, choice, target_}; }

  [[nodiscard]] std::optional<GemmShape> shape() const {
    if (!gemm_.groups.empty() || gemm_.m == 0 || gemm_.n == 0 || gemm_.k == 0 || gemm_.batches() == 0) {
      return std::nullopt;
    }
    return shape_of(gemm_);
  }

  [[nodiscard]] Verdict judge(const KernelChoice& asked) const {
    Verdict best{.choice = asked, .rejection = why_illegal(asked.kernel, gemm_, target_)};
    if (best.rejection.empty() && batch_family_ && batch_family(asked.kernel.family) != *batch_family_)
      best.rejection = "at the batch level all sizes must give the same bits, so they all use another family";
    if (std::any_of(avoided_.begin(), avoided_.end(),
                    [&](const Selector& x) { return x.matches(asked.kernel); })) {
      best.rejection = "it is on the list of kernels that the caller avoids";
    }
    const bool is_gemv = family_of(asked.kernel.family).is_gemv;
    if (best.rejection.empty() && is_gemv && asked.split > 1)
      best.rejection = "a GEMV kernel does not split K";
    if (!best.rejection.empty()) return best;

    if (asked.split != 0 || is_gemv) {
      keep_if_better(tiling(asked), best);
      return best;
    }
    const Tiling whole = tiling({asked.kernel, 1});
    for (const uint32_t split : kSplits) {
      const Tiling cut = split == 1 ? whole : Tiling(gemm_, {asked.kernel, split}, target_, &whole);
      keep_if_better(cut, best);
      if (may_split_tail_ && split > 1 && split <= kMostTailSplit && has_ragged_last_wave(cut))
        keep_if_better(Tiling(gemm_, {asked.kernel, split, true}, target_, &cut), best);
      if (split >= cut.steps || (gemm_.has_fixed_order() && split > 1)) break;
    }
    return best;
  }

 private:
  static bool has_ragged_last_wave(const Tiling& cut) {
    const uint64_t wave = resident_workgroups(cut);
    return cut.can_split_tail() && cut.tiles > wave && cut.tiles % wave != 0;
  }

  // Until a split is accepted, `best` keeps the first reason against one.
  void keep_if_better(const Tiling& cut, Verdict& best) const {
    const uint64_t needed = cut.least_workspace_bytes();
    const std::string fault = size_fault(cut);
    if (fault.empty()) best.least_workspace_bytes = std::min(best.least_workspace_bytes, needed);
    if (fault.empty() && needed <= limit_) {
      const uint64_t workspace = std::min(limit_, std::max(operand_bytes_, needed));
      const double seconds = cut.tiles == 0 ? 0 : total_seconds(cut, workspace);
      const Registers registers{cut.register_demand(), cut.register_room()};
      if (!best.has_split ||
          std::pair{registers.spill(), seconds} < std::pair{best.registers.spill(), best.seconds}) {
        best = {.choice = {cut.kernel, cut.splits, cut.head_tiles != 0},
                .seconds = seconds,
                .workspace_limit = workspace,
                .registers = registers,
                .caution = caution_of(cut),
                .least_workspace_bytes = best.least_workspace_bytes,
                .has_split = true};
      }
    } else if (!best.has_split && best.rejection.empty()) {
      best.rejection = !fault.empty() ? fault
                                      : "it needs " + to_string(needed) +
                                            " bytes of workspace; the limit is " + to_string(limit_);
    }
  }

  [[nodiscard]] bool is_named() const { return forced_ && !forced_->family; }

  // A kernel that spills is slow but right, so it stays if there is no other.
  static void reject_spills(std::vector<Verdict>& verdicts) {
    const auto fits = [](const Verdict& verdict) {
      return verdict.rejection.empty() && !verdict.registers.spill();
    };
    if (std::ranges::none_of(verdicts, fits)) return;
    for (Verdict& verdict : verdicts) {
      if (!verdict.registers.spill()) continue;
      verdict.rejection = "it would spill registers: it needs about " + to_string(verdict.registers.demand) +
                          ", and the device has room for " + to_string(verdict.registers.room);
    }
  }

  // The batch level's family, which depends only on the types and the device.
  [[nodiscard]] Family fastest_family() const {
    std::pair best{0U, Family::scalar};
    for (const KernelFamily* family : kernel_families()) {
      const auto names_it = [&](const Selector& x) { return x.family == family->id; };
      if (family->batch_rank == nullptr || std::ranges::any_of(avoided_, names_it)) continue;
      if (const uint32_t rank = family->batch_rank(gemm_, target_); rank > best.first)
        best = {rank, family->id};
    }
    return best.second;
  }

  // A tuned kernel has run on this device, so the guess that it would spill does not count against it.
  void add_tuned(std::vector<Verdict>& verdicts) const {
    const std::optional<GemmShape> own = shape();
    if (!own) return;
    const Verdict untuned = verdicts.empty() ? Verdict{.rejection = "none"} : verdicts[0];
    for (const TunedKernel& tuned : tuning_of(target_.facts).proposals_for(*own)) {
      const Kernel& kernel = tuned.choice.kernel;
      Verdict verdict =
          judge(tuned.choice.splits_tail && !may_split_tail_ ? KernelChoice{kernel} : tuned.choice);
      if (!verdict.rejection.empty() || (forced_ && !forced_->matches(kernel))) continue;
      verdict.seconds *= tuned.weight;
      verdict.is_tuned = true;
      verdict.caution = 1;
      // A measurement of these very sides outranks any estimate, unless a narrowing opens another family.
      const Kernel& rival = untuned.choice.kernel;
      const bool is_same_kind = rival.family == kernel.family && rival.split_f16 == kernel.split_f16;
      if (untuned.rejection.empty() && tuned.distance <= (is_same_kind ? kSmallDifference : 0))
        verdict.seconds = std::min(verdict.seconds, untuned.seconds);
      const auto same =
          std::ranges::find(verdicts, kernel, [](const Verdict& other) { return other.choice.kernel; });
      if (same != verdicts.end()) {
        if (same->rejection.empty() && same->caution * same->seconds < verdict.seconds) continue;
        verdict.least_workspace_bytes = same->least_workspace_bytes;
        verdicts.erase(same);
      }
      verdicts.insert(verdicts.begin(), verdict);
    }
  }

  [[nodiscard]] std::string size_fault(const Tiling& cut) const {
    // A first pass has no more items than an input has fragments.
    if (cut.tiles > UINT32_MAX || cut.packed_bytes() / kActivationBlockBytes > UINT32_MAX)
      return "the GEMM would have more than 2^32 tiles";
    if (cut.footprint.accumulators > target_.quirks.max_accumulators || cut.loop_steps == 0)
      return "adding in the order of the batch level would need more accumulators or loop iterations than "
             "the device allows";
    // The workspace that a fixed order needs is not optional.
    const uint64_t optional_bytes =
        gemm_.determinism == Determinism::run
            ? cut.least_workspace_bytes() - cut.partial_sums_offset()
            : (reads_quantized_activations(cut.kernel, gemm_) ? 0 : cut.packed_bytes());
    if (!is_named() && optional_bytes > operand_bytes_)
      return "its workspace would be larger than the operands";
    return {};
  }

  Target target_;
  Gemm gemm_;
  uint64_t limit_;
  uint64_t operand_bytes_ = 0;
  bool may_split_tail_ = true;
  std::optional<Selector> forced_;
  std::vector<Selector> avoided_;
  std::optional<Family> batch_family_;
};

uint64_t least_of(const std::vector<Verdict>& verdicts) {
  uint64_t least = kSaturated;
  for (const Verdict& verdict : verdicts) least = std::min(least, verdict.least_workspace_bytes);
  return least;
}

[[noreturn]] void refuse(const std::vector<Verdict>& verdicts, const PlanOptions& options) {
  if (verdicts.empty()) {
    throw Error(Failure::unsupported,
                "no kernel of that family suits these types on this device; matrix kernels need "
                "VK_KHR_cooperative_matrix");
  }
  const uint64_t least = least_of(verdicts);
  if (least != kSaturated && least > options.workspace_limit) {
    throw Error(Failure::invalid_argument, "workspace_limit is " + to_string(options.workspace_limit) +
                                               " bytes, and this GEMM needs at least " + to_string(least));
  }
  throw Error(Failure::unsupported, (verdicts.size() > 1 ? "no kernel can run this GEMM; for " : "") +
                                        name_of(verdicts[0].choice.kernel) + ": " + verdicts[0].rejection);
}

std::array<uint32_t, 3> sides_of(const Kernel& kernel) {
  const Extent tile = kernel.tile();
  return {tile.m, tile.n, tile.k};
}

Plan best_plan(const Judge& judge, const PlanOptions& options) {
  const std::vector<Verdict> verdicts = judge.verdicts();
  if (verdicts.empty() || !verdicts[0].rejection.empty()) refuse(verdicts, options);
  const Verdict& best = verdicts[0];
  Plan plan = schedule(judge.tiling(best.choice), options, best.workspace_limit);
  plan.kernel = name_of(best.choice);
  plan.tile = sides_of(best.choice.kernel);
  plan.split = best.choice.split;
  plan.is_tuned = best.is_tuned;
  if (const std::optional<GemmShape> shape = judge.shape()) plan.shape = text_of(*shape);
  return plan;
}

Candidate candidate_of(const Verdict& verdict) {
  return {name_of(verdict.choice), sides_of(verdict.choice.kernel), verdict.rejection, verdict.seconds};
}

std::vector<Candidate> candidates_of(const Judge& judge) {
  std::vector<Candidate> candidates;
  for (const Verdict& verdict : judge.verdicts()) candidates.push_back(candidate_of(verdict));
  return candidates;
}

uint64_t least_workspace_of(const Judge& judge, const PlanOptions& options) {
  const std::vector<Verdict> verdicts = judge.verdicts();
  if (least_of(verdicts) == kSaturated) refuse(verdicts, options);
  return least_of(verdicts);
}

bool are_all_empty(std::span<const Problem> groups) {
  return std::all_of(groups.begin(), groups.end(), [](const Problem& group) { return is_empty(group); });
}

}  // namespace

Plan make_plan(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options) {
  validate(problem);
  const Judge judge(problem, facts, options);
  Plan plan = is_empty(problem) ? Plan{} : best_plan(judge, options);
  plan.needs = needs_of(problem, Target(facts), plan.workspace_bytes);
  return plan;
}

Plan make_plan(std::span<const Problem> groups, const DeviceFacts& facts, const PlanOptions& options) {
  if (!options.continues()) validate(groups);
  Plan plan = are_all_empty(groups) ? Plan{} : best_plan(Judge(groups, facts, options), options);
  const Target target(facts);
  if (groups.empty()) return plan;
  plan.needs = needs_of(groups.front(), target, plan.workspace_bytes);
  if (options.continues()) return plan;
  plan.later_groups.reserve(groups.size() - 1);
  for (const Problem& group : groups.subspan(1))
    plan.later_groups.push_back(needs_of(group, target, plan.workspace_bytes));
  return plan;
}

std::vector<Candidate> rank_candidates(const Problem& problem, const DeviceFacts& facts,
                                       const PlanOptions& options) {
  validate(problem);
  return candidates_of(Judge(problem, facts, options));
}

std::vector<Candidate> rank_candidates(std::span<const Problem> groups, const DeviceFacts& facts,
                                       const PlanOptions& options) {
  validate(groups);
  return are_all_empty(groups) ? std::vector<Candidate>{} : candidates_of(Judge(groups, facts, options));
}

std::string shape_text(const Problem& problem, const DeviceFacts& facts) {
  const std::optional<GemmShape> shape = Judge(problem, facts, {}).shape();
  return shape ? text_of(*shape) : "";
}

std::vector<Candidate> judge_kernels(const Problem& problem, const DeviceFacts& facts,
                                     std::span<const KernelChoice> choices, const TrialCosts* costs) {
  validate(problem);
  const Judge judge(problem, facts, {}, costs);
  std::vector<Candidate> candidates;
  candidates.reserve(choices.size());
  for (const KernelChoice& choice : choices) candidates.push_back(candidate_of(judge.judge(choice)));
  return candidates;
}

uint64_t least_workspace_bytes(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options) {
  validate(problem);
  return is_empty(problem) ? 0 : least_workspace_of(Judge(problem, facts, options), options);
}

uint64_t least_workspace_bytes(std::span<const Problem> groups, const DeviceFacts& facts,
                               const PlanOptions& options) {
  validate(groups);
  return are_all_empty(groups) ? 0 : least_workspace_of(Judge(groups, facts, options), options);
}

}  // namespace anygemm::host
