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

anygemm_plan_options options_for(uint32_t load_percent, const char* kernel = nullptr) {
  anygemm_plan_options options = anygemm_plan_options_init();
  options.load_percent = load_percent;
  options.forced_kernel = kernel;  // Plans that have no choice of kernel ignore this.
  return options;
}

CachedPlan::Planner planner_of(Device& device, const anygemm_attention& attention) {
  return [handle = device.get(), attention](const anygemm_plan_options& options) {
    return Plan(handle, attention, options);
  };
}

}  // namespace

SlicedPlan::SlicedPlan(Plan made) : plan(std::move(made)), info(plan.info()) {
  for (uint64_t index = 0; index < info.slice_count; ++index) {
    slice_seconds.push_back(plan.slice_info(index).estimated_seconds / info.slowness);
    longest_slice = std::max(longest_slice, slice_seconds.back());
  }
}

CachedPlan::CachedPlan(uint32_t load_percent, Planner planner, const char* kernel)
    : planner_(std::move(planner)),
      usual_load_(load_percent),
      usual_(planner_(options_for(load_percent, kernel))) {}

const SlicedPlan& CachedPlan::fitted(uint32_t load_percent, double slice_seconds) {
  if (load_percent == usual_load_ && usual_.longest_slice <= slice_seconds) return usual_;
  const std::pair key{load_percent, std::ilogb(slice_seconds)};
  if (const auto found = fitted_.find(key); found != fitted_.end()) return found->second;
  anygemm_plan_options options = options_for(load_percent, usual_.info.kernel);
  options.slice_seconds = std::ldexp(usual_.info.slowness, key.second);
  options.workspace_limit = usual_.info.workspace_bytes;
  return fitted_.emplace(key, planner_(options)).first->second;
}

// A full cache starts again. Programs keep the plans that they use, and the library keeps the pipelines.
template <typename Key, typename Make>
// NOLINTNEXTLINE(misc-no-recursion): a request asks for its rung, which asks for nothing.
std::shared_ptr<CachedPlan> PlanCache::find_or_make(Plans<Key>& plans, const Key& key, const Make& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = plans.find(key); found != plans.end()) return found->second;
  lock.unlock();
  std::shared_ptr<CachedPlan> made = make();
  lock.lock();
  if (plans.size() >= kMostPlans) plans.clear();
  return plans.emplace(key, std::move(made)).first->second;
}

std::shared_ptr<CachedPlan> PlanCache::make(const CachedPlan::Planner& planner,
                                            const std::function<std::string()>& choose_kernel) {
  const uint32_t load_percent = device_.limits().load_percent;
  try {
    if (choose_kernel) return std::make_shared<CachedPlan>(load_percent, planner, choose_kernel().c_str());
  } catch (const Error& error) {
    // A rung can pass a limit that the request itself keeps, and its kernel may not suit the request's
    // layout.
    if (error.status() != ANYGEMM_UNSUPPORTED && error.status() != ANYGEMM_INVALID_ARGUMENT) throw;
  }
  return std::make_shared<CachedPlan>(load_percent, planner, nullptr);
}

std::shared_ptr<CachedPlan> PlanCache::get(const anygemm_problem& problem, std::optional<uint32_t> action) {
  std::string key = key_of(problem);
  if (action) key += static_cast<char>(*action);
  const auto planner = [device = device_.get(), problem, action](const anygemm_plan_options& options) {
    return action ? Plan(device, problem, *action, options) : Plan(device, problem, options);
  };
  return find_or_make(gemms_, key, [&] { return make(planner, nullptr); });
}

std::shared_ptr<CachedPlan> PlanCache::get(const FusionRequest& request) {
  return find_or_make(gemms_, key_of(request), [&] {
    const auto planner = [device = device_.get(), request](const anygemm_plan_options& options) {
      anygemm_fusion fusion = request.fusion;
      if (request.next) fusion.next = &*request.next;
      return Plan(device, request.problems, fusion, options);
    };
    const uint64_t rung = token_rung(request.tokens());
    if (rung == request.tokens()) return make(planner, nullptr);
    return make(planner, [&] { return std::string(get(request.with_tokens(rung))->usual().info.kernel); });
  });
}

// Without its split, which follows the very count of keys.
std::string PlanCache::kernel_of_rung(const anygemm_attention& rung) {
  const std::shared_ptr<CachedPlan> plan =
      find_or_make(attention_rungs_, key_of(rung), [&] { return make(planner_of(device_, rung), nullptr); });
  const std::string_view name = plan->usual().info.kernel;
  return std::string(name.substr(0, name.find('/')));
}

void PlanCache::compile_rung(const anygemm_attention& rung) {
  const std::string kernel = kernel_of_rung(rung);
  for (const char* split : {"/split1", "/split2", "/split64"})
    Plan(device_.get(), rung, options_for(device_.limits().load_percent, (kernel + split).c_str()));
}

std::shared_ptr<CachedPlan> PlanCache::get(const anygemm_attention& attention) {
  return find_or_make(attentions_, key_of(attention), [&] {
    return make(planner_of(device_, attention), [&] {
      return kernel_of_rung(with_sizes(attention, token_rung(attention.batches),
                                       token_rung(attention.queries), key_rung(attention.keys)));
    });
  });
}

std::shared_ptr<CachedPlan> PlanCache::get(const anygemm_convolution& convolution) {
  const auto planner = [device = device_.get(), convolution](const anygemm_plan_options& options) {
    return Plan(device, convolution, options);
  };
  return find_or_make(gemms_, key_of(convolution), [&] { return make(planner, nullptr); });
}

std::shared_ptr<CachedPlan> PlanCache::get(const KernelRequest& request) {
  return find_or_make(kernels_, request, [&] {
    std::unique_lock lock(mutex_);
    auto& [name, words] = *unpacked_modules_.try_emplace(std::string(request.module)).first;
    if (words.empty()) words = spirv::find_module(spirv::ggml_modules(), name).unpack();
    lock.unlock();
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
    return make(planner, nullptr);
  });
}

}  // namespace anygemm::plugin
