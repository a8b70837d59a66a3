#include "host/managed/self_test/self_test_gate.h"

#include <utility>

#include "host/core/error.h"
#include "host/ops/fusion/planner.h"

namespace anygemm::host {
namespace {

std::string failure_text(const std::string& kernel, const std::string& fault) {
  return "the kernel " + kernel + " failed its self-test on this device (" + fault + ")";
}

}  // namespace

SelfTestGate::SelfTestGate(SelfTest self_test, std::optional<CacheFile> file, const Instance& instance)
    : self_test_(std::move(self_test)), verdicts_(std::move(file)), instance_(instance) {}

Plan SelfTestGate::trusted_plan(const Request& request, PlanOptions& options,
                                const std::function<Plan()>& make_plan) {
  Plan plan = make_plan();
  while (has_kernel_to_test(request, plan)) {
    const Verdicts::Key key = Verdicts::key_of(plan);
    const std::string fault = fault_of(request, plan, key);
    if (fault.empty()) break;

    std::string kernel;
    for (const std::string& part : kernels_in(plan.kernel)) {
      // Without its split.
      kernel.append(kernel.empty() ? "" : "+")
          .append(options.avoided_kernels.emplace_back(part.substr(0, part.find('/'))));
    }
    const std::string failure = failure_text(kernel, fault);
    try {
      plan = make_plan();
    } catch (const Error&) {
      throw Error(Failure::driver, failure + (options.forced_kernel.empty() ? ", and no other is left"
                                                                            : ", and no other was allowed"));
    }
    if (verdicts_.is_first_report(key)) instance_.log(Severity::warning, failure + ", so another is used");
  }
  return plan;
}

std::string SelfTestGate::fault_of(const Request& request, const Plan& plan, Verdicts::Key key) {
  if (const std::optional<bool> passed = verdicts_.has_passed(key)) {
    if (*passed) return {};
    const std::string file = verdicts_.file_name();
    return file.empty() ? "in an earlier call" : "earlier; to test it again, delete " + file;
  }
  std::string fault = self_test_.run(request, plan);
  verdicts_.store(key, plan.kernel, fault.empty());
  return fault;
}

}  // namespace anygemm::host
