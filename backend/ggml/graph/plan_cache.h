#pragma once

#include <anygemm.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace anygemm::plugin {

// A plan, and what recording needs to know of its slices. Seconds are nominal: before any slowness.
struct SlicedPlan {
  struct Slice {
    double seconds;
    uint32_t marks;
  };

  explicit SlicedPlan(Plan made);

  Plan plan;
  anygemm_plan_info info;
  std::vector<Slice> slices;
  double longest_slice = 0;
};

// A product, or a packing if there is an action.
class Product {
 public:
  Product(Device& device, const anygemm_problem& problem, std::optional<uint32_t> action);

  [[nodiscard]] const SlicedPlan& usual() const { return usual_; }
  // The same kernel, bits and workspace, for a load limit that is still rising or a device that proved slow.
  const SlicedPlan& fitted(uint32_t load_percent, double slice_seconds);
  // The estimate without a time budget or a load limit, which must have no say in a choice that changes bits.
  double unlimited_seconds();

 private:
  [[nodiscard]] SlicedPlan make(const anygemm_plan_options& options) const;

  Device& device_;
  anygemm_problem problem_;
  std::optional<uint32_t> action_;
  uint32_t usual_load_;
  SlicedPlan usual_;
  std::optional<double> unlimited_seconds_;
  std::map<std::pair<uint32_t, int>, SlicedPlan> fitted_;  // By load, and the exponent of the seconds.
};

// The layers of a model, and one token and the next, ask for the same few products.
class Plans {
 public:
  explicit Plans(Device& device) : device_(device) {}

  std::shared_ptr<Product> get(const anygemm_problem& problem, std::optional<uint32_t> action = {});

 private:
  Device& device_;
  std::unordered_map<std::string, std::shared_ptr<Product>> products_;
};

}  // namespace anygemm::plugin
