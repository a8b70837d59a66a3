// The ggml backend libraries that a run can time: ggml-vulkan, any that the user names, and anygemm's plugin.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/ops/gemm/problem.h"

namespace anygemm::bench {

inline constexpr const char* kGgmlVulkan = "ggml";
inline constexpr const char* kPluginSide = "plugin";

struct GgmlBackend {
  std::string name;
  std::filesystem::path library;  // Empty for ggml-vulkan and the plugin, which the peer program finds.
  std::filesystem::path base;     // ggml's base library or its folder. If empty, the peer program looks.
  // Set only for the plugin. It reads its level at start-up, so each level is a backend of its own.
  std::optional<host::Determinism> plugin_level;
};

// Returns ggml-vulkan, then the backends of --ggml-backend, then the plugin at each level. `bases` holds the
// values of --ggml-base. Throws std::invalid_argument for a bad value.
std::vector<GgmlBackend> read_ggml_backends(const std::vector<std::string>& libraries,
                                            const std::vector<std::string>& bases);

}  // namespace anygemm::bench
