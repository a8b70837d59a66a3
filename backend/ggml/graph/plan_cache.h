// The library's plans for fusions, GEMMs, convolutions, attention and the plugin's own kernels. The layers of
// a model, and one token and the next, ask for the same few plans, so each is made once and shared.
#pragma once

#include <anygemm.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/ggml/graph/requests.h"

namespace anygemm::plugin {

// A plan, and what recording needs to know of it. Seconds are nominal: they leave out the device's slowness.
struct SlicedPlan {
  explicit SlicedPlan(Plan made);

  Plan plan;
  anygemm_plan_info info;
  std::vector<double> slice_seconds;
  double longest_slice = 0;
};

// One piece of work, with a plan for each load limit and slice length that it has been run under.
class CachedPlan {
 public:
  using Planner = std::function<Plan(const anygemm_plan_options&)>;

  // `kernel` may be null.
  CachedPlan(uint32_t load_percent, Planner planner, const char* kernel);

  [[nodiscard]] const SlicedPlan& usual() const { return usual_; }
  // The same kernel, bits and workspace, for a load limit that is still rising or a device that proved slow.
  const SlicedPlan& fitted(uint32_t load_percent, double slice_seconds);

 private:
  Planner planner_;
  uint32_t usual_load_;
  SlicedPlan usual_;
  std::map<std::pair<uint32_t, int>, SlicedPlan> fitted_;  // By load, and the exponent of the seconds.
};

// Any number of threads may use it at once.
class PlanCache {
 public:
  explicit PlanCache(Device& device) : device_(device) {}

  // A GEMM, or with an action such as ANYGEMM_PACK_A, the packing of one of its operands.
  std::shared_ptr<CachedPlan> get(const anygemm_problem& problem, std::optional<uint32_t> action = {});
  std::shared_ptr<CachedPlan> get(const FusionRequest& request);
  std::shared_ptr<CachedPlan> get(const anygemm_attention& attention);
  std::shared_ptr<CachedPlan> get(const anygemm_convolution& convolution);
  std::shared_ptr<CachedPlan> get(const KernelRequest& request);

  // Compiles what any attention on this rung may need: its kernel, and the merges for every split of the
  // keys.
  void compile_rung(const anygemm_attention& rung);

 private:
  template <typename Key>
  using Plans = std::map<Key, std::shared_ptr<CachedPlan>>;

  template <typename Key, typename Make>
  std::shared_ptr<CachedPlan> find_or_make(Plans<Key>& plans, const Key& key, const Make& make);
  // Plans with the kernel that choose_kernel() names, or with any if that fails.
  std::shared_ptr<CachedPlan> make(const CachedPlan::Planner& planner,
                                   const std::function<std::string()>& choose_kernel);
  std::string kernel_of_rung(const anygemm_attention& rung);

  Device& device_;
  std::mutex mutex_;
  std::map<std::string, std::vector<uint32_t>> unpacked_modules_;
  // Kept apart, so that endless key counts and item counts do not evict GEMMs, which take longer to plan.
  Plans<std::string> gemms_, attentions_, attention_rungs_;
  Plans<KernelRequest> kernels_;
};

}  // namespace anygemm::plugin
