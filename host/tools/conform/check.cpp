#include "host/tools/conform/check.h"

#include <algorithm>

#include "host/tools/conform/session.h"

namespace anygemm::host::conform {

harness::SharedWorkload TestGemm::workload() const {
  Problem plain = problem;
  if (data.d_is_c) plain.c = plain.d;
  return harness::gemm_workload(plain, packed);
}

Problem TestGemm::as_run(const DeviceFacts& facts) const {
  return std::get<Problem>(workload()->request(facts));
}

Requests TestGemm::requests(const DeviceFacts& facts) const {
  const harness::SharedWorkload whole = workload();
  Requests all;
  for (const harness::Role role : harness::kRoles) {
    if (const auto packing = whole->packing(role)) all.emplace_back(*packing, PlanOptions());
  }
  all.emplace_back(whole->request(facts), planning);
  return all;
}

cases::Case TestGemm::make_case() const {
  cases::Case test_case(problem, data);
  if (fill) fill(test_case);
  return test_case;
}

void check_gemms(Session& session, const TestGemms& gemms) { session.run(gemms); }

Requests requests_of(const Check& check, const TestGemms& gemms, const DeviceFacts& facts) {
  Requests all = check.others;
  for (const TestGemm& gemm : gemms) {
    for (auto& request : gemm.requests(facts)) all.push_back(std::move(request));
  }
  return all;
}

std::vector<PipelineKey> pipelines_of(const Requests& requests, const DeviceFacts& facts) {
  std::vector<PipelineKey> keys;
  for (const auto& [request, options] : requests) {
    for (const PipelineKey& key : plan_request(request, facts, options).pipelines) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace anygemm::host::conform
