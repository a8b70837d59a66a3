#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace anygemm::shaders {

struct Module {
  std::string_view name;
  std::string_view shortened;  // As EmbedSpirv.cmake writes it.
};

// Every shader that was embedded at build time.
std::span<const Module> modules();

// The SPIR-V of a string that EmbedSpirv.cmake wrote.
std::vector<uint32_t> expanded(std::string_view bytes);

// Its SPIR-V; empty for an unknown name.
std::vector<uint32_t> find_module(std::string_view name);

}  // namespace anygemm::shaders
