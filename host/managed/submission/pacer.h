// Feeds a plan's slices to the queue within the device's limits. The work is planned again, before it starts
// or part of the way through, whenever its slices no longer suit the measured speed or the ramp's load.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/managed/submission/pace.h"
#include "host/managed/submission/queue.h"
#include "host/managed/user_files/profile.h"
#include "host/plan/plan.h"

namespace anygemm::host {

class Pacer {
 public:
  Pacer(const Context& context, Queue& queue) : context_(context), queue_(queue) {}

  // `asked`, lowered to the limits.
  [[nodiscard]] PlanOptions limited(PlanOptions asked) const;
  [[nodiscard]] double slowness(const std::string& kernel) const { return pace_.slowness(kernel); }
  [[nodiscard]] double callers_slowness(const std::string& kind) const {
    return callers_pace_.slowness(kind);
  }
  void forget_pace();

  // A new plan, if this one does not suit the present speed and limits. `keeps_workspace` forbids a larger
  // workspace.
  [[nodiscard]] std::optional<CompiledPlan> refitted(const CompiledPlan& compiled,
                                                     bool keeps_workspace) const;

  // `groups` have passed the plan's checks, and have a workspace. `asked` are the options of the caller's
  // original plan. Each submission's seconds are added to `total`, if there is one, as it completes.
  void submit(const Queue::Lock& lock, const CompiledPlan& compiled, const PlanOptions& asked,
              std::span<Operands> groups, const std::shared_ptr<double>& total);

  // A caller's commands, which would take `nominal_seconds` at a slowness of 1.
  void submit(const Queue::Lock& lock, const std::string& kind, const MarkedRecorder& record,
              double nominal_seconds);

 private:
  [[nodiscard]] double target_seconds() const;
  // New options, if the slices of `compiled` from `first` on do not suit the present speed and limits.
  [[nodiscard]] std::optional<PlanOptions> better_options(const CompiledPlan& compiled,
                                                          const PlanOptions& asked, size_t first,
                                                          bool may_coarsen) const;
  // Plans a later part of `compiled`.
  [[nodiscard]] CompiledPlan continuation(const CompiledPlan& compiled, const PlanOptions& options) const;
  // Makes one submission, and returns the first slice that is not in it.
  size_t submit_slices(const Queue::Lock& lock, const CompiledPlan& compiled, size_t first,
                       std::span<Operands> groups, const std::shared_ptr<double>& total);

  const Context& context_;
  Queue& queue_;
  Pace pace_;          // By kernel.
  Pace callers_pace_;  // By the kinds that callers name.
};

}  // namespace anygemm::host
