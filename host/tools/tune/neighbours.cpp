#include "host/tools/tune/neighbours.h"

#include <algorithm>
#include <array>
#include <functional>

#include "host/ops/gemm/families/family.h"

namespace anygemm::host::tune {
namespace {

using Side = uint32_t Extent::*;
using Change = std::function<void(Kernel&)>;
using Add = std::function<void(const Change&)>;

constexpr std::array<Side, 3> kSides{&Extent::m, &Extent::n, &Extent::k};
// Keeps every name one that parse_kernel reads.
constexpr uint32_t kMostCount = 512;

// An odd count gives zero, which rules the kernel out.
void halve(uint32_t& count) { count = count % 2 == 0 ? count / 2 : 0; }

void change_tile(const Add& add) {
  for (const Side side : kSides) {
    for (Extent Kernel::*part : {&Kernel::grid, &Kernel::fragments}) {
      Extent Kernel::*other_part = part == &Kernel::grid ? &Kernel::fragments : &Kernel::grid;
      add([&](Kernel& kernel) { kernel.*part.*side *= 2; });
      add([&](Kernel& kernel) { halve(kernel.*part.*side); });
      add([&](Kernel& kernel) {
        kernel.*part.*side *= 2;
        halve(kernel.*other_part.*side);
      });
      for (const Side other_side : kSides) {
        add([&](Kernel& kernel) {
          kernel.*part.*side *= 2;
          halve(kernel.*part.*other_side);
        });
      }
    }
    // Tiles between two powers of two can fill the last wave of workgroups.
    add([&](Kernel& kernel) {
      kernel.fragments.*side = kernel.fragments.*side % 4 == 0 ? kernel.fragments.*side / 4 * 3 : 0;
    });
  }
}

void change_stages(const Kernel& kernel, const Add& add) {
  for (const uint32_t position :
       {0U, 1U, kernel.fragments.k / 2, kernel.fragments.k - 1, kernel.fragments.k}) {
    add([&](Kernel& next) {
      next.stages = 2;
      next.pipelined_at = position;
    });
  }
  add([](Kernel& next) {
    next.stages = 1;
    next.pipelined_at = 0;
  });
}

bool has_usable_counts(const Kernel& kernel) {
  return std::ranges::all_of(kSides, [&](Side side) {
    const auto [least, most] = std::minmax(kernel.grid.*side, kernel.fragments.*side);
    return least != 0 && most <= kMostCount;
  });
}

}  // namespace

std::vector<Kernel> neighbours_of(const Kernel& kernel) {
  std::vector<Kernel> found;
  const Add add = [&](const Change& change) {
    Kernel next = kernel;
    change(next);
    if (next.narrow_n == next.mma_shape.n) next.narrow_n = 0;
    // A step that has become shorter along K stays pipelined.
    if (next.fragments.k < kernel.fragments.k)
      next.pipelined_at = std::min(next.pipelined_at, (next.pipelined_at + 1) / 2);
    if (next.pipelined_at == 0 && next.scheduling_barrier != 0)
      next.scheduling_barrier = kMaxSchedulingBarrier;
    if (next != kernel && has_usable_counts(next) && std::ranges::find(found, next) == found.end())
      found.push_back(next);
  };
  KernelLists own;
  if (const auto add_own = family_of(kernel.family).neighbours) add_own(kernel, own);
  for (const Kernel& other : own.first) add([&](Kernel& next) { next = other; });
  change_tile(add);
  if (!family_of(kernel.family).is_gemv) change_stages(kernel, add);
  for (const Kernel& other : own.rest) add([&](Kernel& next) { next = other; });
  return found;
}

}  // namespace anygemm::host::tune
