// The library's plans for GEMMs, for attention and for the plugin's own kernels. The layers of a model, and
// one token and the next, ask for the same few plans, so each is made once and shared.
#pragma once

#include <anygemm.hpp>

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace anygemm::plugin {

// How much work a kernel has. anygemm_kernel.h explains the fields.
struct Launch {
  uint64_t items = 0;
  double seconds = 0;
  uint64_t item_iterations = 1;

  auto operator<=>(const Launch&) const = default;
};

// All that the plan of one of kernels/*.comp depends on.
struct KernelRequest {
  std::string_view module;
  std::array<uint32_t, 16> constants{};
  uint32_t argument_bytes = 0;
  Launch launch;

  auto operator<=>(const KernelRequest&) const = default;
};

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

  // `unlimited` applies no limits but those in the options. `planner` may apply the device's too.
  CachedPlan(uint32_t load_percent, Planner planner, Planner unlimited);

  [[nodiscard]] const SlicedPlan& usual() const { return usual_; }
  // The same kernel, bits and workspace, for a load limit that is still rising or a device that proved slow.
  const SlicedPlan& fitted(uint32_t load_percent, double slice_seconds);
  // The estimate without a time budget or a load limit. Those must not sway a choice that changes bits.
  double unlimited_seconds();

 private:
  Planner planner_, unlimited_;
  uint32_t usual_load_;
  SlicedPlan usual_;
  std::optional<double> unlimited_seconds_;
  std::map<std::pair<uint32_t, int>, SlicedPlan> fitted_;  // By load, and the exponent of the seconds.
};

class PlanCache {
 public:
  explicit PlanCache(Device& device) : device_(device) {}

  // A GEMM, or with an action such as ANYGEMM_PACK_A, the packing of one of its operands.
  std::shared_ptr<CachedPlan> get(const anygemm_problem& problem, std::optional<uint32_t> action = {});
  std::shared_ptr<CachedPlan> get(const anygemm_attention& attention);
  std::shared_ptr<CachedPlan> get(const KernelRequest& request);

 private:
  Device& device_;
  std::map<std::string, std::vector<uint32_t>> unpacked_modules_;
  // Kept apart, so that endless key counts and item counts do not evict GEMMs, which take longer to plan.
  std::map<std::string, std::shared_ptr<CachedPlan>> gemms_, attentions_;
  std::map<KernelRequest, std::shared_ptr<CachedPlan>> kernels_;
};

}  // namespace anygemm::plugin
