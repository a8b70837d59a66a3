// Rewrites a SPIR-V module so that it flushes f16 subnormals, as some GPUs do.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace anygemm::test::flush {

enum class Mode {
  // As Adreno 6xx and 7xx: no module may declare DenormPreserve for 16 bits.
  always,
  // As Intel's GPUs: a module that declares it flushes nothing, and nor does any matrix multiply-add.
  by_default,
};

// The module as a device that flushes f16 subnormals would run it: every f16 operand and result of a
// conversion or of arithmetic becomes a zero if it is subnormal. What only moves a value keeps its bits.
// Throws std::runtime_error on an f16 instruction that is not known to do one or the other.
std::vector<uint32_t> with_f16_subnormals_flushed(std::span<const uint32_t> module, Mode mode);

}  // namespace anygemm::test::flush
