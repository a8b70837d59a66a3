#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <variant>
#include <vector>

#include "backend/ggml/graph/pipelines.h"
#include "backend/ggml/graph/plan_cache.h"
#include "backend/ggml/graph/tensors.h"

namespace anygemm::plugin {

// A kernel's push constants, in the order of its Arguments.
class Push {
 public:
  static constexpr size_t kWorkWords = 4;  // Filled in as the step is recorded.

  Push& words(std::initializer_list<uint64_t> values) {
    for (const uint64_t value : values) words_.at(count_++) = static_cast<uint32_t>(value);
    return *this;
  }
  Push& floats(std::initializer_list<float> values) {
    for (const float value : values) words({std::bit_cast<uint32_t>(value)});
    return *this;
  }
  Push& address(uint64_t value) { return words({value, value >> 32U}); }
  Push& rows(const View& view) {
    return address(view.address).words({view.stride[1], view.stride[2], view.stride[3]});
  }
  [[nodiscard]] const std::array<uint32_t, kPushWords>& all() const { return words_; }

 private:
  std::array<uint32_t, kPushWords> words_{};
  size_t count_ = kWorkWords;
};

// Two numbers below 65,536 in one word.
constexpr uint64_t halves(uint64_t low, uint64_t high) { return low | high << 16U; }
inline constexpr uint64_t kMostHalf = 0xffff;

// The items of a kernel. Seconds are nominal, and for the whole device.
struct Load {
  uint64_t items = 0;
  double seconds = 0;
  uint64_t item_iterations = 1;  // Of one invocation's loops, which some drivers cap.
  bool is_uneven = false;        // Each item then gets a workgroup, so that the device balances them.
};

struct KernelStep {
  VkPipeline pipeline;
  Push push;
  Load load;
};

struct ProductStep {
  std::shared_ptr<Product> product;
  anygemm_operands operands;
};

struct Step {
  std::variant<KernelStep, ProductStep> work;
  uint32_t level = 0;  // The steps of a level are independent, and have no barrier between them.
};

// A graph, ready to be recorded any number of times.
struct Program {
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const Buffer>> scratch;
  bool is_prompt = false;  // It is bound by arithmetic and not by memory, and its pace is learnt apart.
};

}  // namespace anygemm::plugin
