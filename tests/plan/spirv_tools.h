#pragma once

#include <cstdint>
#include <span>
#include <vector>

// SPIRV-Tools' programs, run on a module in memory. They print their objections themselves.
namespace anygemm::test {

bool passes_spirv_val(std::span<const uint32_t> module);

// As `spirv-opt -O` leaves it.
std::vector<uint32_t> optimised(std::span<const uint32_t> module);

}  // namespace anygemm::test
