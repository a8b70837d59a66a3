#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace anygemm::shaders {

struct Module {
  std::string_view name;
  std::span<const uint32_t> spirv;
};

// Every shader that was embedded at build time.
std::span<const Module> modules();

// Empty for an unknown name.
std::span<const uint32_t> find_module(std::string_view name);

}  // namespace anygemm::shaders
