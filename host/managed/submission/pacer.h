#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/managed/profile.h"
#include "host/managed/submission/pace.h"
#include "host/managed/submission/queue.h"
#include "host/plan/plan.h"

namespace anygemm::host {

// Feeds work to the queue within a device's limits. A product is planned again, before it starts or part of
// the way through, whenever its slices no longer suit the measured pace or the ramp's step.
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

  // The product planned anew, if it does not suit the present. `keeps_workspace` forbids a larger one.
  [[nodiscard]] std::optional<CompiledPlan> refitted(const CompiledPlan& compiled,
                                                     bool keeps_workspace) const;

  // `groups` have passed the product's checks, and have a workspace. `asked` are the options of the product
  // that the caller gave. Each submission's seconds are added to `total`, if there is one, as it completes.
  void submit(const Queue::Lock& lock, const CompiledPlan& compiled, const PlanOptions& asked,
              std::span<Operands> groups, const std::shared_ptr<double>& total);

  // A caller's commands, which would take `nominal_seconds` at a slowness of 1.
  void submit(const Queue::Lock& lock, const std::string& kind, const MarkedRecorder& record,
              double nominal_seconds);

 private:
  [[nodiscard]] double target_seconds() const;
  // Options that suit the present, if those of `product` do not for its slices from `first` on.
  [[nodiscard]] std::optional<PlanOptions> better_options(const CompiledPlan& compiled,
                                                          const PlanOptions& asked, size_t first,
                                                          bool may_coarsen) const;
  // A later part of `product`.
  [[nodiscard]] CompiledPlan continuation(const CompiledPlan& compiled, const PlanOptions& options) const;
  // Returns the first slice that it left.
  size_t submit_slices(const Queue::Lock& lock, const CompiledPlan& compiled, size_t first,
                       std::span<Operands> groups, const std::shared_ptr<double>& total);

  const Context& context_;
  Queue& queue_;
  Pace pace_;          // By kernel.
  Pace callers_pace_;  // By the kinds that callers name.
};

}  // namespace anygemm::host
