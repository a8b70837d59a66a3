#include "host/ops/fusion/self_test_problem.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/core/text.h"
#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/order.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kRagged = 3;
// Whole blocks of any format, and enough that packing dense weights adds little.
constexpr uint64_t kBlockK = 256;
constexpr uint64_t kLeastK = 1024;
constexpr uint64_t kPackedRows = 64;
constexpr uint64_t kExperts = 3;
constexpr uint64_t kSlots = 2;

}  // namespace

SelfTestFusion self_test_fusion(const Fusion& fusion, const Plan& plan) {
  SelfTestFusion small{.fusion = validated(fusion)};
  small.fusion.next.reset();
  Extent tile;
  bool is_gemv = false;
  for (const std::string_view part : parts_of(plan.kernel, "+")) {
    std::string& name = small.options.forced_kernel;
    if (kernels_in(part).empty()) {
      name = name.empty() ? std::string(part) : name.append("+").append(kRowPassName);
      continue;
    }
    KernelChoice choice = parse_kernel(part);
    choice.split = std::min(choice.split, 2U);
    name.append(name.empty() ? "" : "+").append(name_of(choice));
    const Extent own = choice.kernel.tile();
    tile = {std::max(tile.m, own.m), std::max(tile.n, own.n), std::max(tile.k, own.k)};
    is_gemv = family_of(choice.kernel.family).is_gemv;
  }

  const Problem first = small.fusion.problems.front();
  const bool is_routed = first.routing.experts != 0;
  const uint64_t tokens = is_gemv && !is_routed ? first.n : (is_routed ? tile.n / kSlots : tile.n) + kRagged;
  uint64_t k = std::max(round_up(2 * uint64_t{tile.k} + 1, kBlockK), kLeastK);
  if (first.determinism == Determinism::batch) {
    k = first.k >= kLeastInterleavedK ? std::max(k, kLeastInterleavedK)
                                      : std::min(k, kLeastInterleavedK - kBlockK);
  }
  // A GEMV kernel takes all of K in one dispatch, so a greater depth might pass a limit on loops.
  if (is_gemv) k = std::min(k, first.k);
  for (Problem& problem : small.fusion.problems) {
    // The planner transposes a dense problem that is wider than it is tall.
    const bool is_wide = !is_gemv && problem.n > problem.m && !is_quantized(problem.a.type) &&
                         problem.a.packing == Packing::none;
    problem.m = is_wide ? tokens - 1 : round_up(std::max<uint64_t>(tile.m, tokens) + 1, kPackedRows);
    problem.n = is_routed ? 1 : tokens;
    problem.k = k;
    problem.alpha = 1;
    problem.beta = problem.beta != 0 ? 1 : 0;
    problem.a = {.type = problem.a.type, .layout = problem.a.layout, .transposed = problem.a.transposed};
    problem.b = {.type = problem.b.type, .layout = Layout::column_major};
    problem.c = {.type = problem.c.type, .layout = problem.c.layout, .transposed = problem.c.transposed};
    problem.d = {.type = problem.d.type, .layout = Layout::column_major};
    if (!is_routed) continue;
    problem.batch_count = {kSlots, tokens};
    problem.routing = {.experts = kExperts, .id_stride = {1, kSlots}};
    problem.a.batch_stride[0] = problem.m * k;
    problem.b.batch_stride = {k, k * kSlots};
    problem.c.batch_stride = problem.d.batch_stride = {problem.m, problem.m * kSlots};
  }
  return small;
}

}  // namespace anygemm::host
