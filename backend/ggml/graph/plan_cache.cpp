#include "backend/ggml/graph/plan_cache.h"

#include <algorithm>
#include <cmath>

namespace anygemm::plugin {
namespace {

// A server meets every batch size sooner or later.
constexpr size_t kMostProducts = 4096;

}  // namespace

SlicedPlan::SlicedPlan(Plan made) : plan(std::move(made)), info(plan.info()) {
  for (uint64_t index = 0; index < info.slice_count; ++index) {
    const anygemm_slice_info slice = plan.slice_info(index);
    slices.push_back({slice.estimated_seconds / info.slowness, slice.marks});
    longest_slice = std::max(longest_slice, slices.back().seconds);
  }
}

Product::Product(Device& device, const anygemm_problem& problem, std::optional<uint32_t> action)
    : device_(device),
      problem_(problem),
      action_(action),
      usual_load_(device.limits().load_percent),
      usual_(make(anygemm_plan_options_init())) {}

SlicedPlan Product::make(const anygemm_plan_options& options) const {
  return SlicedPlan(action_ ? device_.packing_plan(problem_, *action_, options)
                            : device_.plan(problem_, options));
}

const SlicedPlan& Product::fitted(uint32_t load_percent, double slice_seconds) {
  if (load_percent == usual_load_ && usual_.longest_slice <= slice_seconds) return usual_;
  const std::pair key{load_percent, std::ilogb(slice_seconds)};
  if (const auto found = fitted_.find(key); found != fitted_.end()) return found->second;
  anygemm_plan_options options = anygemm_plan_options_init();
  options.load_percent = load_percent;
  options.slice_seconds = std::ldexp(usual_.info.slowness, key.second);
  options.workspace_limit = usual_.info.workspace_bytes;
  if (!action_) options.forced_kernel = usual_.info.kernel;
  return fitted_.emplace(key, make(options)).first->second;
}

double Product::unlimited_seconds() {
  if (!unlimited_seconds_) {
    anygemm_plan_options options = anygemm_plan_options_init();
    options.slice_seconds = 0;
    if (!action_) options.forced_kernel = usual_.info.kernel;
    const Plan plan = action_ ? Plan(device_.context(), problem_, *action_, options)
                              : Plan(device_.context(), problem_, options);
    unlimited_seconds_ = plan.info().estimated_seconds;
  }
  return *unlimited_seconds_;
}

std::shared_ptr<Product> Plans::get(const anygemm_problem& problem, std::optional<uint32_t> action) {
  // The struct has no padding, so its bytes identify it.
  std::string key(reinterpret_cast<const char*>(&problem), sizeof problem);
  if (action) key += static_cast<char>(*action);
  if (const auto found = products_.find(key); found != products_.end()) return found->second;
  if (products_.size() == kMostProducts) products_.clear();
  return products_.emplace(std::move(key), std::make_shared<Product>(device_, problem, action)).first->second;
}

}  // namespace anygemm::plugin
