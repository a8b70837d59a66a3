#pragma once

#include <cstdint>
#include <span>
#include <vector>

// What the library must know of a caller's module before it rewrites or compiles it. This is no validator:
// it catches the usual mistakes, such as a wrong size, a wrong stage or a descriptor.
namespace anygemm::spirv {

struct InspectedModule {
  std::vector<uint32_t> words;
  std::vector<uint32_t> capabilities;
  // False for a module that uses something which prune() does not know. It is compiled as it is.
  bool is_prunable = true;
};

// Throws an Error whose message starts with "spirv".
InspectedModule inspect(std::span<const uint32_t> module);

}  // namespace anygemm::spirv
