// The C++ side of the kernels' specialization constants.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace anygemm::plugin {

// The workgroup of most kernels: what the baseline device allows.
inline constexpr uint32_t kThreads = 128;

// A specialization constant, as a member of one of this folder's structs.
template <uint32_t Id>
struct Constant {
  Constant(uint64_t wide = 0) : value(static_cast<uint32_t>(wide)) {}
  uint32_t id = Id, value;
};

using Constants = std::array<uint32_t, 16>;

// By their ids. The last is the ROUNDS_TO_NEAREST of parts/prelude.glsl.
template <typename Kernel>
Constants values_of(const Kernel& kernel, bool rounds_to_nearest) {
  Constants values{};
  using Members = std::array<Constant<0>, sizeof kernel / sizeof(Constant<0>)>;
  for (const auto& [id, value] : std::bit_cast<Members>(kernel)) values.at(id) = value;
  values.back() = rounds_to_nearest ? 1 : 0;
  return values;
}

// Two numbers below 65,536 in one push constant.
constexpr uint64_t halves(uint64_t low, uint64_t high) { return low | (high << 16U); }
inline constexpr uint64_t kMostHalf = 0xffff;

}  // namespace anygemm::plugin
