#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

// Reads the header of a GGUF file, and none of its weights.
namespace anygemm::host::tune {

struct GgufTensor {
  std::array<uint64_t, 4> extent{1, 1, 1, 1};  // The contiguous axis comes first.
  uint32_t type = 0;                           // A ggml_type.
};

struct GgufHeader {
  std::string architecture;
  // The metadata that are numbers, booleans or short arrays of those. A single value is an array of one.
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::string, GgufTensor> tensors;  // By name.
};

// Any part of a split model stands for all. Throws an Error that names the file and the fault. Whatever a
// file claims, reading it takes under 100 MiB.
GgufHeader read_gguf(const std::filesystem::path& path);

}  // namespace anygemm::host::tune
