#include "host/plan/pipeline_variants.h"

#include <algorithm>

namespace anygemm::host {
namespace {

uint32_t value_of(const PipelineKey& key, uint32_t constant) {
  return constant == 0 ? 0 : key.constants.at(constant);
}

}  // namespace

PipelineKey without_slicing(PipelineKey key) {
  for (const uint32_t constant : {key.one_item_constant, key.resumable_constant}) {
    if (constant != 0) key.constants.at(constant) = 0;
  }
  return key;
}

void borrow_pipelines(Plan& plan, const Plan& lender,
                      const std::function<bool(const PipelineKey&)>& is_at_hand) {
  for (PipelineKey& key : plan.pipelines) {
    if (is_at_hand && is_at_hand(key)) continue;
    const auto serves = [&](const PipelineKey& other) {
      return without_slicing(other) == without_slicing(key) &&
             value_of(other, key.one_item_constant) <= value_of(key, key.one_item_constant) &&
             value_of(other, key.resumable_constant) >= value_of(key, key.resumable_constant);
    };
    if (const auto found = std::ranges::find_if(lender.pipelines, serves); found != lender.pipelines.end())
      key = *found;
  }
}

}  // namespace anygemm::host
