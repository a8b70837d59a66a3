#include "host/ops/request.h"

#include "host/ops/attention/planner.h"
#include "host/ops/convolution/planner.h"
#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/planner.h"

namespace anygemm::host {

bool is_gemm(const Request& request) {
  return std::holds_alternative<Problem>(request) || std::holds_alternative<std::vector<Problem>>(request);
}

Plan plan_request(const Request& request, const DeviceFacts& facts, const PlanOptions& options) {
  if (const auto* problem = std::get_if<Problem>(&request)) return make_plan(*problem, facts, options);
  if (const auto* packing = std::get_if<PackingRequest>(&request)) {
    return make_packing_plan(packing->problem, packing->operand, packing->direction, facts, options).plan;
  }
  if (const auto* fusion = std::get_if<Fusion>(&request)) return make_fusion_plan(*fusion, facts, options);
  if (const auto* update = std::get_if<Update>(&request)) return make_update_plan(*update, facts, options);
  if (const auto* attention = std::get_if<Attention>(&request))
    return make_attention_plan(*attention, facts, options);
  if (const auto* convolution = std::get_if<Convolution>(&request))
    return make_convolution_plan(*convolution, facts, options);
  if (const auto* kernel = std::get_if<CustomKernel>(&request))
    return make_custom_plan(*kernel, facts, options);
  return make_plan(std::get<std::vector<Problem>>(request), facts, options);
}

uint64_t least_workspace_of(const Request& request, const DeviceFacts& facts, const PlanOptions& options) {
  if (const auto* attention = std::get_if<Attention>(&request))
    return least_workspace_bytes(*attention, facts, options);
  if (const auto* fusion = std::get_if<Fusion>(&request))
    return least_workspace_bytes(*fusion, facts, options);
  if (!is_gemm(request)) return 0;
  if (const auto* problem = std::get_if<Problem>(&request)) {
    return least_workspace_bytes(*problem, facts, options);
  }
  return least_workspace_bytes(std::get<std::vector<Problem>>(request), facts, options);
}

size_t groups_in(const Request& request) {
  if (const auto* fusion = std::get_if<Fusion>(&request)) return fusion->problems.size();
  const auto* groups = std::get_if<std::vector<Problem>>(&request);
  return groups != nullptr ? groups->size() : 1;
}

}  // namespace anygemm::host
