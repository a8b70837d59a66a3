#include "host/runtime/pipeline_variants.h"

#include <algorithm>

#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

uint32_t constant_of(const PipelineKey& key, Constant constant) {
  return key.constants.at(static_cast<size_t>(constant));
}

}  // namespace

PipelineKey without_cutting(PipelineKey key) {
  for (const Constant constant : {Constant::one_item, Constant::resumable})
    key.constants.at(static_cast<size_t>(constant)) = 0;
  return key;
}

void borrow_pipelines(Plan& plan, const Plan& lender,
                      const std::function<bool(const PipelineKey&)>& is_at_hand) {
  for (PipelineKey& key : plan.pipelines) {
    if (is_at_hand && is_at_hand(key)) continue;
    const auto serves = [&](const PipelineKey& other) {
      return without_cutting(other) == without_cutting(key) &&
             constant_of(other, Constant::one_item) <= constant_of(key, Constant::one_item) &&
             constant_of(other, Constant::resumable) >= constant_of(key, Constant::resumable);
    };
    if (const auto found = std::ranges::find_if(lender.pipelines, serves); found != lender.pipelines.end())
      key = *found;
  }
}

}  // namespace anygemm::host
