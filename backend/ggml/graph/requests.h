// What the plugin asks the library to plan, and the ladder of sizes at which kernels are chosen. A request
// takes the kernel of the next size up on the ladder, so a model has a small, fixed set of pipelines.
#pragma once

#include <anygemm.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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

struct FusionRequest {
  std::vector<anygemm_problem> problems;
  anygemm_fusion fusion = anygemm_fusion_init();  // Its `next` is null.
  std::optional<anygemm_problem> next;

  [[nodiscard]] uint64_t tokens() const;
  [[nodiscard]] FusionRequest with_tokens(uint64_t count) const;
};

// The API's structs have no padding, so their bytes identify them.
template <typename Struct>
std::string key_of(const Struct& request) {
  return {reinterpret_cast<const char*>(&request), sizeof request};
}
std::string key_of(const FusionRequest& request);

// The rungs at or above a count of tokens, and of keys.
uint64_t token_rung(uint64_t tokens);
uint64_t key_rung(uint64_t keys);

// An attention like this one, with all its tensors and its mask without gaps.
anygemm_attention with_sizes(anygemm_attention attention, uint64_t batches, uint64_t queries, uint64_t keys);

}  // namespace anygemm::plugin
