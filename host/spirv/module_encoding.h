#pragma once

#include <cstdint>
#include <span>
#include <vector>

// A byte code for SPIR-V that makes similar modules look alike to a compressor. The modules of one kernel
// differ by a few instructions, which shift every later id, so zstd alone finds few matches. With ids written
// as distances from the newest one, it packs them five times as tightly. Any words survive the round trip.
namespace anygemm::spirv {

void encode_module(std::span<const uint32_t> module, std::vector<unsigned char>& bytes);

// The module at the start of `bytes`, which encode_module wrote.
std::vector<uint32_t> decode_module(std::span<const unsigned char> bytes);

}  // namespace anygemm::spirv
