#include "host/ops/gemm/split_f16.h"

#include <array>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

// One workgroup reads a block of rows whole, and cannot be stopped in between.
constexpr uint64_t kMostDepth = 65536;
// Keeps the offsets of the records within 32 bits.
constexpr uint64_t kMostRows = uint64_t{1} << 24U;
constexpr uint64_t kPassStepIterations = 400;
// Two planes of a step that lies across k, with their padding, and the rows' tops and counts.
constexpr uint64_t kPassSharedBytes = 2 * kPairsPassDepth * (2 * kPairBlockRows + 16) + 8 * kPairBlockRows;

bool is_plain_f32(const Storage& input) { return input.type == Type::f32 && !input.is_in_fragments(); }

}  // namespace

uint64_t pairs_pass_iterations(uint64_t depth) {
  return (divide_up(depth, kPairsPassDepth) + 2) * kPassStepIterations;
}

std::string pairs_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!gemm.narrowing.f16_pairs) return "narrowing to pairs of f16 is not allowed";
  if (!is_plain_f32(gemm.a) || !is_plain_f32(gemm.b)) return "pairs are made of two f32 inputs";
  if (gemm.determinism != Determinism::run || !gemm.groups.empty() || gemm.routing.experts != 0)
    return "pairs are for the run level, without groups or routing";
  if (gemm.k < kLeastSplitF16K || gemm.k > kMostDepth || std::max(gemm.m, gemm.n) > kMostRows) {
    return "pairs are for a k from " + std::to_string(kLeastSplitF16K) + " to " + std::to_string(kMostDepth) +
           ", and at most 2^24 rows and columns";
  }
  if (kernel.mma_type != MmaType::f16 || !kernel.a_packed || !kernel.b_packed || kernel.grid.k != 1 ||
      std::max(kernel.mma_shape.m, kernel.mma_shape.n) > kPairBlockRows) {
    return "pairs take f16 units of at most 32 a side, with both inputs packed and one worker along k";
  }
  if (kPassSharedBytes > target.facts.shared_memory_bytes ||
      pairs_pass_iterations(gemm.k) > target.quirks.max_loop_iterations) {
    return "the pass that makes the pairs does not fit the device's limits";
  }
  return fallback_for(kernel, gemm, target) ? "" : "no scalar kernel has its tile, to fall back on";
}

std::optional<Kernel> fallback_for(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  constexpr uint32_t kLeastWorkers = 128;
  constexpr std::array<Extent, 4> kRepeats{{{4, 2, 1}, {2, 2, 1}, {2, 1, 1}, {1, 1, 1}}};
  const Extent tile = kernel.tile();
  Kernel scalar{.family = Family::scalar, .mma_shape = {4, 4, 4}};
  for (const Extent fragments : kRepeats) {
    scalar.grid = {tile.m / (4 * fragments.m), tile.n / (4 * fragments.n), 1};
    if (scalar.grid_size() < kLeastWorkers && fragments != kRepeats.back()) continue;
    for (const uint32_t depth : {4U, 2U}) {
      scalar.fragments = {fragments.m, fragments.n, depth};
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
