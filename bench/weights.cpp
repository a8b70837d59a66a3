#include "bench/weights.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/fill.h"

namespace anygemm::bench {
namespace {

using host::Operand;

constexpr uint64_t kMostCopies = 2048;
constexpr std::array kParts{Operand::a, Operand::a_scales, Operand::a_zeros};

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Weights::Weights(const Case& product, uint64_t rotation_bytes)
    : shape_(weights_of(product)), rotation_bytes_(rotation_bytes), serial_(next_serial()) {
  const host::Problem problem = problem_of(product);
  for (const Operand part : kParts) {
    const uint64_t bytes = host::extent_bytes(problem, part);
    if (bytes == 0) continue;
    places_[part] = {.address = pitch(), .bytes = bytes};
    bytes_.resize(pitch() + bytes);
    host::fill_operand(problem, part, std::span(bytes_).last(bytes), 1 + static_cast<uint64_t>(part));
  }
  copies_ =
      static_cast<uint32_t>(std::clamp<uint64_t>(host::divide_up(rotation_bytes, pitch()), 1, kMostCopies));
}

bool Weights::serves(const Case& product, uint64_t rotation_bytes) const {
  return weights_of(product) == shape_ && rotation_bytes == rotation_bytes_;
}

host::Operands Weights::operands_at(uint64_t address) const {
  host::Operands operands = places_;
  for (const Operand part : kParts) {
    if (operands[part].bytes != 0) operands[part].address += address;
  }
  return operands;
}

uint64_t Weights::pitch() const { return host::round_up(bytes_.size(), kCopyAlignment); }

}  // namespace anygemm::bench
