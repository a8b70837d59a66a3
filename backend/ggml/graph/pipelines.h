#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>

#include "backend/ggml/backend/vulkan.h"

namespace anygemm::plugin {

inline constexpr size_t kPushWords = 32;

// One of kernels/*.comp, and its specialization constants by number. The first is the workgroup's size.
struct Kernel {
  std::string_view module;
  std::array<uint32_t, 13> constants{};
  bool uses_matrix_units = false;

  bool operator<(const Kernel& other) const {
    return std::tie(module, constants) < std::tie(other.module, other.constants);
  }
};

// The plugin's own kernels on one device, compiled when first asked for.
class Pipelines {
 public:
  Pipelines(const Vulkan& vulkan, const anygemm_shader_facts& facts);
  ~Pipelines();
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;

  // Leaves them to a device that may still be running them.
  void abandon() { pipelines_.clear(); }

  VkPipeline get(const Kernel& kernel);
  [[nodiscard]] VkPipelineLayout layout() const { return layout_; }
  // Whether the modules with KEEPS_SUBNORMALS may run. The library lists an f16 matrix shape only if they
  // may.
  [[nodiscard]] bool keeps_subnormals() const {
    return offers_denorm_preserve_ || facts_.f16_matrix_shape[0] != 0;
  }

 private:
  [[nodiscard]] VkPipeline compile(const Kernel& kernel) const;

  const Vulkan& vulkan_;
  const anygemm_shader_facts& facts_;
  bool offers_denorm_preserve_;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  std::map<Kernel, VkPipeline> pipelines_;
};

}  // namespace anygemm::plugin
