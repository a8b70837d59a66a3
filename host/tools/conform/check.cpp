#include "host/tools/conform/check.h"

#include <algorithm>

#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/tools/conform/session.h"

namespace anygemm::host::conform {

Problem Step::as_run(const DeviceFacts& facts) const {
  Problem result = problem;
  if (data.d_is_c) result.c = result.d;
  for (const Operand operand : packed) {
    (operand == Operand::a ? result.a : result.b) =
        make_packing_plan(problem, operand, Direction::pack, facts).packed;
  }
  return result;
}

cases::Case Step::make_case() const {
  cases::Case test_case(problem, data);
  if (fill) fill(test_case);
  return test_case;
}

void check_products(Session& session, const Steps& steps) { session.run(steps); }

std::vector<PipelineKey> pipelines_of(const Steps& steps, const DeviceFacts& facts) {
  std::vector<PipelineKey> keys;
  const auto add = [&](const Plan& plan) {
    for (const PipelineKey& key : plan.pipelines) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
  };
  for (const Step& step : steps) {
    for (const Operand operand : step.packed)
      add(make_packing_plan(step.problem, operand, Direction::pack, facts).plan);
    add(make_plan(step.as_run(facts), facts, step.planning));
  }
  return keys;
}

}  // namespace anygemm::host::conform
