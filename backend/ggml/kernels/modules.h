#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace anygemm::plugin {

// A module that CMakeLists.txt names.
std::span<const uint32_t> spirv_of(std::string_view module);

}  // namespace anygemm::plugin
