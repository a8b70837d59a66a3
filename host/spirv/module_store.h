#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// SPIR-V modules that the build has compressed into a program (cmake/Shaders.cmake). The modules of one
// kernel are encoded (module_encoding.h) and share a zstd frame. Nothing is unpacked until a pipeline needs
// it, and nothing unpacked is kept.
namespace anygemm::spirv {

struct StoredModule {
  std::string_view name;
  std::span<const unsigned char> frame;
  uint32_t unpacked_bytes = 0;  // Of the whole frame.
  uint32_t offset = 0;          // Of this module, in the unpacked frame.
  uint64_t hash = 0;            // Of its SPIR-V.

  [[nodiscard]] std::vector<uint32_t> unpack() const;
};

using ModuleStore = std::span<const StoredModule>;

// Throws an Error for an unknown name.
const StoredModule& find_module(ModuleStore store, std::string_view name);

// The modules of shaders/. Other programs declare the stores of their own kernels.
ModuleStore library_modules();

}  // namespace anygemm::spirv
