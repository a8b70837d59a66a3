#include "backend/ggml/graph/plan_cache.h"

#include <algorithm>
#include <cmath>

#include "host/spirv/module_store.h"

namespace anygemm::spirv {
ModuleStore ggml_modules();
}

namespace anygemm::plugin {
namespace {

// A server meets every batch size and context length sooner or later.
constexpr size_t kMostPlans = 4096;
// So many workgroups fill a compute unit.
constexpr uint32_t kWorkgroupsPerUnit = 16;

// A full cache starts again. Programs keep the plans that they use, and the library keeps the pipelines.
template <typename Key, typename Make>
std::shared_ptr<CachedPlan> find_or_make(std::map<Key, std::shared_ptr<CachedPlan>>& cache, const Key& key,
                                         const Make& make) {
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  if (cache.size() == kMostPlans) cache.clear();
  return cache.emplace(key, make()).first->second;
}

// The API's structs have no padding, so their bytes identify them.
template <typename Struct>
std::string key_of(const Struct& problem) {
  return {reinterpret_cast<const char*>(&problem), sizeof problem};
}

anygemm_plan_options options_for(uint32_t load_percent, const char* kernel = nullptr) {
  anygemm_plan_options options = anygemm_plan_options_init();
  options.load_percent = load_percent;
  options.forced_kernel = kernel;  // Plans that have no choice of kernel ignore this.
  return options;
}

}  // namespace

SlicedPlan::SlicedPlan(Plan made) : plan(std::move(made)), info(plan.info()) {
  for (uint64_t index = 0; index < info.slice_count; ++index) {
    slice_seconds.push_back(plan.slice_info(index).estimated_seconds / info.slowness);
    longest_slice = std::max(longest_slice, slice_seconds.back());
  }
}

CachedPlan::CachedPlan(uint32_t load_percent, Planner planner, Planner unlimited)
    : planner_(std::move(planner)),
      unlimited_(std::move(unlimited)),
      usual_load_(load_percent),
      usual_(planner_(options_for(load_percent))) {}

const SlicedPlan& CachedPlan::fitted(uint32_t load_percent, double slice_seconds) {
  if (load_percent == usual_load_ && usual_.longest_slice <= slice_seconds) return usual_;
  const std::pair key{load_percent, std::ilogb(slice_seconds)};
  if (const auto found = fitted_.find(key); found != fitted_.end()) return found->second;
  anygemm_plan_options options = options_for(load_percent, usual_.info.kernel);
  options.slice_seconds = std::ldexp(usual_.info.slowness, key.second);
  options.workspace_limit = usual_.info.workspace_bytes;
  return fitted_.emplace(key, planner_(options)).first->second;
}

double CachedPlan::unlimited_seconds() {
  if (!unlimited_seconds_)
    unlimited_seconds_ = unlimited_(options_for(100, usual_.info.kernel)).info().estimated_seconds;
  return *unlimited_seconds_;
}

std::shared_ptr<CachedPlan> PlanCache::get(const anygemm_problem& problem, std::optional<uint32_t> action) {
  std::string key = key_of(problem);
  if (action) key += static_cast<char>(*action);
  const auto planner_of = [&](auto* owner) {
    return [owner, problem, action](const anygemm_plan_options& options) {
      return action ? Plan(owner, problem, *action, options) : Plan(owner, problem, options);
    };
  };
  return find_or_make(gemms_, key, [&] {
    return std::make_shared<CachedPlan>(device_.limits().load_percent, planner_of(device_.get()),
                                        planner_of(device_.context()));
  });
}

std::shared_ptr<CachedPlan> PlanCache::get(const anygemm_attention& attention) {
  const auto planner_of = [&](auto* owner) {
    return
        [owner, attention](const anygemm_plan_options& options) { return Plan(owner, attention, options); };
  };
  return find_or_make(attentions_, key_of(attention), [&] {
    return std::make_shared<CachedPlan>(device_.limits().load_percent, planner_of(device_.get()),
                                        planner_of(device_.context()));
  });
}

std::shared_ptr<CachedPlan> PlanCache::get(const KernelRequest& request) {
  return find_or_make(kernels_, request, [&] {
    auto& [name, words] = *unpacked_modules_.try_emplace(std::string(request.module)).first;
    if (words.empty()) words = spirv::find_module(spirv::ggml_modules(), name).unpack();
    const anygemm_kernel module =
        anygemm_kernel_init(name.c_str(), words.data(), words.size() * sizeof words[0]);
    // The managed call would cut slices for a cautious guess at the kernel's pace, which it never learns from
    // paced submissions. A context's plan is cut only as fitted() asks.
    const auto planner = [context = device_.context(), module, request](const anygemm_plan_options& options) {
      anygemm_kernel kernel = module;
      kernel.argument_bytes = request.argument_bytes;
      kernel.constants = request.constants.data();
      kernel.constant_count = static_cast<uint32_t>(request.constants.size());
      kernel.items = request.launch.items;
      kernel.seconds = request.launch.seconds;
      kernel.item_iterations = request.launch.item_iterations;
      kernel.workgroups_per_unit = kWorkgroupsPerUnit;
      return Plan(context, kernel, options);
    };
    return std::make_shared<CachedPlan>(device_.limits().load_percent, planner, planner);
  });
}

}  // namespace anygemm::plugin
