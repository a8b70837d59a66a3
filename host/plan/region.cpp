#include "host/plan/region.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "host/core/arithmetic.h"

namespace anygemm::host {
namespace {

// Count a byte of x up from x's first, and a byte of y down from y's last. They are the same byte if the two
// offsets add up to the distance between those ends. Each offset is a sum of multiples of strides and a place
// in a run, so this searches for such multiples, longest stride first.
class Search {
 public:
  Search(const Region& x, const Region& y) {
    for (const Axes* axes : {&x.axes, &y.axes}) {
      for (const Axis& axis : *axes) {
        if (axis.count == 1) continue;
        Term& term = *std::ranges::find_if(
            terms_, [&](const Term& other) { return other.stride == axis.stride || other.stride == 0; });
        term.stride = axis.stride;
        term.most += axis.count - 1;
      }
    }
    std::ranges::sort(terms_, std::greater{}, &Term::stride);
    terms_.back().reach = saturating_add(x.run_bytes() - 1, y.run_bytes() - 1);
    for (size_t index = terms_.size() - 1; index-- > 0;) {
      Term& term = terms_.at(index);
      const Term& next = terms_.at(index + 1);
      term.reach = saturating_add(next.reach, saturating_multiply(term.stride, term.most));
      term.divisor = std::gcd(next.divisor, term.stride);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most six deep.
  bool reaches(uint64_t distance, uint64_t& budget, size_t index = 0) const {
    const Term& term = terms_.at(index);
    if (term.stride == 0) return distance <= term.reach;
    if (distance % term.divisor > terms_.back().reach) return false;
    const uint64_t rest = terms_.at(index + 1).reach;
    const uint64_t most = std::min(term.most, distance / term.stride);
    for (uint64_t count = divide_up(distance - std::min(distance, rest), term.stride);
         count <= most && budget != 0; ++count) {
      --budget;
      if (reaches(distance - count * term.stride, budget, index + 1)) return true;
    }
    return false;
  }

 private:
  struct Term {
    uint64_t stride = 0;
    uint64_t most = 0;
    // Of this term and the later ones: their largest sum with the runs, and their strides' common divisor.
    uint64_t reach = 0;
    uint64_t divisor = 0;
  };

  std::array<Term, 2 * std::tuple_size_v<Axes> + 1> terms_{};  // The last has no stride.
};

}  // namespace

Axes axes_with_gaps(uint64_t run_bytes, Axes axes) {
  std::ranges::sort(axes, {}, &Axis::stride);
  Axes kept;
  size_t count = 0;
  for (const Axis& axis : axes) {
    if (axis.count <= 1) continue;
    if (axis.stride <= run_bytes && count == 0) {
      run_bytes += axis.stride * (axis.count - 1);
    } else {
      kept.at(count++) = axis;
    }
  }
  return kept;
}

uint64_t Region::run_bytes() const {
  uint64_t run = bytes;
  for (const Axis& axis : axes) run -= axis.stride * (axis.count - 1);
  return run;
}

bool share_a_byte(const Region& x, const Region& y, uint64_t& budget) {
  if (x.address >= y.address + y.bytes || y.address >= x.address + x.bytes) return false;
  return x.address == y.address || Search(x, y).reaches(y.address + y.bytes - 1 - x.address, budget);
}

}  // namespace anygemm::host
