#include "host/ops/gemm/split_f16.h"

#include <array>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

// One workgroup reads a block of rows whole, and cannot be stopped in between.
constexpr uint64_t kMostK = 65536;
// Keeps the offsets of the block headers within 32 bits.
constexpr uint64_t kMostRows = uint64_t{1} << 24U;
constexpr uint64_t kPassStepIterations = 400;
// Two planes of a step that lies across k, with their padding, and the rows' amax and counts.
constexpr uint64_t kPassSharedBytes =
    2 * kSplitF16PassK * (2 * kSplitF16BlockRows + 16) + 8 * kSplitF16BlockRows;

bool is_plain_f32(const Storage& input) { return input.type == Type::f32 && !input.is_in_fragments(); }

}  // namespace

uint64_t split_f16_pass_iterations(uint64_t k) {
  return (divide_up(k, kSplitF16PassK) + 2) * kPassStepIterations;
}

std::string split_f16_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!gemm.narrowing.f16_pairs)
    return "it splits f32 into two f16, and that narrowing (f16-pairs) is not allowed";
  if (!is_plain_f32(gemm.a) || !is_plain_f32(gemm.b))
    return "split-f16 (-pairs) needs both inputs to be f32, and not packed for matrix units";
  if (gemm.determinism != Determinism::run || !gemm.groups.empty() || gemm.routing.experts != 0)
    return "split-f16 (-pairs) works only at the run level, and not in a grouped or routed GEMM";
  if (gemm.k < kLeastSplitF16K || gemm.k > kMostK || std::max(gemm.m, gemm.n) > kMostRows) {
    return "split-f16 (-pairs) needs a k from " + std::to_string(kLeastSplitF16K) + " to " +
           std::to_string(kMostK) + ", and at most 2^24 rows and columns";
  }
  if (kernel.mma_type != MmaType::f16 || !kernel.a_packed || !kernel.b_packed || kernel.grid.k != 1 ||
      std::max(kernel.mma_shape.m, kernel.mma_shape.n) > kSplitF16BlockRows) {
    return "split-f16 (-pairs) needs an f16 MMA shape (-u) of at most 32x32, both inputs packed, and a grid "
           "(-w) of 1 along K";
  }
  if (kPassSharedBytes > target.facts.shared_memory_bytes ||
      split_f16_pass_iterations(gemm.k) > target.quirks.max_loop_iterations) {
    return "the pass that splits the inputs needs more shared memory or loop iterations than the device "
           "allows";
  }
  return fallback_for(kernel, gemm, target) ? ""
                                            : "split-f16 (-pairs) needs a scalar kernel with the same tile "
                                              "to fall back on, and none can run";
}

std::optional<Kernel> fallback_for(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  constexpr uint32_t kLeastInvocations = 128;
  constexpr std::array<Extent, 4> kFragments{{{4, 2, 1}, {2, 2, 1}, {2, 1, 1}, {1, 1, 1}}};
  const Extent tile = kernel.tile();
  Kernel scalar{.family = Family::scalar, .mma_shape = {4, 4, 4}};
  for (const Extent fragments : kFragments) {
    scalar.grid = {tile.m / (4 * fragments.m), tile.n / (4 * fragments.n), 1};
    if (scalar.grid_size() < kLeastInvocations && fragments != kFragments.back()) continue;
    for (const uint32_t along_k : {4U, 2U}) {
      scalar.fragments = {fragments.m, fragments.n, along_k};
      const Extent own = scalar.tile();
      if (own.m == tile.m && own.n == tile.n && tile.k % own.k == 0 &&
          why_illegal(scalar, gemm, target).empty()) {
        return scalar;
      }
    }
  }
  return std::nullopt;
}

}  // namespace anygemm::host
