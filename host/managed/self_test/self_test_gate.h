// Lets a device's plans use only kernels that have passed their self-tests. Safe from many threads.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "host/managed/self_test/self_test.h"
#include "host/managed/self_test/verdicts.h"
#include "host/managed/vulkan/instance.h"
#include "host/ops/request.h"
#include "host/plan/plan.h"

namespace anygemm::host {

class SelfTestGate {
 public:
  SelfTestGate(SelfTest self_test, std::optional<CacheFile> file, const Instance& instance);

  // Calls `make_plan`, which reads `options`, until it gives a kernel that passes. Those that fail are logged
  // and added to the avoided ones. Throws if none is left, as when the one that failed was forced.
  Plan trusted_plan(const Request& request, PlanOptions& options, const std::function<Plan()>& make_plan);

 private:
  // Empty if it passes.
  std::string fault_of(const Request& request, const Plan& plan, Verdicts::Key key);

  SelfTest self_test_;
  Verdicts verdicts_;
  const Instance& instance_;
};

}  // namespace anygemm::host
