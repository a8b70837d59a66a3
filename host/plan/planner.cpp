#include "host/plan/planner.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "host/error.h"
#include "host/plan/arithmetic.h"
#include "host/plan/catalogue.h"
#include "host/plan/cost_model.h"
#include "host/plan/legality.h"
#include "host/plan/schedule.h"
#include "host/plan/validate.h"

namespace anygemm::host {
namespace {

using std::to_string;

// A product whose operands are smaller than this may still have this much workspace, for its table.
constexpr uint64_t kSmallWorkspaceBytes = 1024;
constexpr std::array<uint32_t, 15> kSplits{1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64, 128, kMaxSplit};

void validate(const PlanOptions& options) {
  const auto refuse = [](const std::string& fault) { throw Error(Failure::invalid_argument, fault); };
  if (!std::isfinite(options.slice_seconds) || options.slice_seconds < 0) {
    refuse("slice_seconds must be zero or a positive number");
  }
  if (!std::isfinite(options.slowness) || options.slowness <= 0) refuse("slowness must be a positive number");
  if (options.load_percent < 1 || options.load_percent > 100) {
    refuse("load_percent is " + to_string(options.load_percent) + "; it must be from 1 to 100");
  }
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

struct Verdict {
  KernelChoice choice;
  std::string rejection;
  double seconds = 0;
  uint64_t workspace_limit = 0;
  // Over all splits, whatever the caller's limit; saturated if the kernel is illegal.
  uint64_t least_workspace_bytes = kSaturated;
};

// Judges kernels for one product. The time budget and the load limit play no part, so that they cannot
// change which sums are made.
class Judge {
 public:
  Judge(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options)
      : product_(problem),
        target_(facts),
        limit_(std::min(options.workspace_limit, facts.max_allocation_bytes)) {
    for (const std::string& name : options.avoided_kernels) avoided_.emplace_back(name);
    if (!options.forced_kernel.empty()) forced_.emplace(options.forced_kernel);
    const uint64_t inputs = saturating_sum(product_.bytes_of(product_.a), product_.bytes_of(product_.b));
    operand_bytes_ = std::max(saturating_sum(inputs, product_.bytes_of(product_.d)), kSmallWorkspaceBytes);
  }

  // Those that can run come first, fastest first.
  [[nodiscard]] std::vector<Verdict> verdicts() const {
    std::vector<Verdict> all;
    if (is_named()) return {judge(forced_->choice)};
    for (const Kernel& kernel : catalogue(target_.facts)) {
      if (!forced_ || forced_->matches(kernel)) all.push_back(judge({kernel}));
    }
    std::stable_sort(all.begin(), all.end(), [](const Verdict& x, const Verdict& y) {
      return std::pair{!x.rejection.empty(), x.seconds} < std::pair{!y.rejection.empty(), y.seconds};
    });
    return all;
  }

  [[nodiscard]] Tiling tiling(const KernelChoice& choice) const { return {product_, choice, target_}; }

 private:
  [[nodiscard]] bool is_named() const { return forced_ && !forced_->family; }

  [[nodiscard]] Verdict judge(const KernelChoice& asked) const {
    Verdict best{.choice = asked, .rejection = why_illegal(asked.kernel, product_, target_)};
    if (std::any_of(avoided_.begin(), avoided_.end(),
                    [&](const Selector& x) { return x.matches(asked.kernel); })) {
      best.rejection = "the caller avoids it";
    }
    if (!best.rejection.empty()) return best;

    uint64_t least = kSaturated;
    bool found = false;
    for (const uint32_t split :
         asked.split != 0 ? std::span(&asked.split, 1) : std::span<const uint32_t>(kSplits)) {
      const Tiling cut = tiling({asked.kernel, split});
      const uint64_t needed = cut.least_workspace_bytes();
      const std::string fault = size_fault(cut);
      if (fault.empty()) least = std::min(least, needed);
      if (fault.empty() && needed <= limit_) {
        const uint64_t workspace = std::min(limit_, std::max(operand_bytes_, needed));
        const double seconds = cut.tiles == 0 ? 0 : total_seconds(cut, workspace);
        if (!found || seconds < best.seconds) best = {{asked.kernel, cut.parts}, {}, seconds, workspace};
        found = true;
      } else if (!found && best.rejection.empty()) {
        best.rejection = !fault.empty() ? fault
                                        : "it needs " + to_string(needed) +
                                              " bytes of workspace; the limit is " + to_string(limit_);
      }
      if (split >= cut.steps) break;
    }
    best.least_workspace_bytes = least;
    return best;
  }

  [[nodiscard]] std::string size_fault(const Tiling& cut) const {
    const uint64_t pack_blocks = std::max(cut.kernel.a_packed ? pack_items(cut, product_.a) : 0,
                                          cut.kernel.b_packed ? pack_items(cut, product_.b) : 0);
    if (std::max(cut.tiles, pack_blocks) > UINT32_MAX) return "the product has more than 2^32 of its tiles";
    if (!is_named() && cut.least_workspace_bytes() > operand_bytes_) {
      return "its workspace would be larger than the operands";
    }
    return {};
  }

  Product product_;
  Target target_;
  uint64_t limit_;
  uint64_t operand_bytes_ = 0;
  std::optional<Selector> forced_;
  std::vector<Selector> avoided_;
};

uint64_t least_of(const std::vector<Verdict>& verdicts) {
  uint64_t least = kSaturated;
  for (const Verdict& verdict : verdicts) least = std::min(least, verdict.least_workspace_bytes);
  return least;
}

[[noreturn]] void refuse(const std::vector<Verdict>& verdicts, const PlanOptions& options) {
  if (verdicts.empty()) {
    throw Error(Failure::unsupported, "the device has no matrix units (VK_KHR_cooperative_matrix)");
  }
  const uint64_t least = least_of(verdicts);
  if (least != kSaturated && least > options.workspace_limit) {
    throw Error(Failure::invalid_argument, "workspace_limit is " + to_string(options.workspace_limit) +
                                               " bytes, and this product needs at least " + to_string(least));
  }
  throw Error(Failure::unsupported, (verdicts.size() > 1 ? "no kernel can run this product; for " : "") +
                                        name_of(verdicts[0].choice.kernel) + ": " + verdicts[0].rejection);
}

std::array<uint32_t, 3> sides_of(const Kernel& kernel) {
  const Extent tile = kernel.tile();
  return {tile.m, tile.n, tile.k};
}

}  // namespace

Plan make_plan(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options) {
  validate(problem);
  validate(options);
  const Judge judge(problem, facts, options);
  if (is_empty(problem)) return {.needs = operand_needs(problem)};
  const std::vector<Verdict> verdicts = judge.verdicts();
  if (verdicts.empty() || !verdicts[0].rejection.empty()) refuse(verdicts, options);

  const Verdict& best = verdicts[0];
  Plan plan = schedule(judge.tiling(best.choice), options, best.workspace_limit);
  plan.kernel = name_of(best.choice);
  plan.tile = sides_of(best.choice.kernel);
  plan.split = best.choice.split;
  plan.needs = operand_needs(problem, plan.workspace_bytes);
  return plan;
}

std::vector<Candidate> rank_candidates(const Problem& problem, const DeviceFacts& facts,
                                       const PlanOptions& options) {
  validate(problem);
  validate(options);
  std::vector<Candidate> candidates;
  for (const Verdict& verdict : Judge(problem, facts, options).verdicts()) {
    candidates.push_back(
        {name_of(verdict.choice), sides_of(verdict.choice.kernel), verdict.rejection, verdict.seconds});
  }
  return candidates;
}

uint64_t least_workspace_bytes(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options) {
  validate(problem);
  validate(options);
  const std::vector<Verdict> verdicts = Judge(problem, facts, options).verdicts();
  if (is_empty(problem)) return 0;
  if (least_of(verdicts) == kSaturated) refuse(verdicts, options);
  return least_of(verdicts);
}

}  // namespace anygemm::host
