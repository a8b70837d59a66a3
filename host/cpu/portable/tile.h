// The microkernel's loops, for any instruction set (Isa) that gives a Vector of kLanes floats with load,
// store, splat, add and multiply.
//
// Each file that includes this is compiled for its own instruction set. So its Isa must be local to it, and
// nothing here may call an inline function that others share: the linker might keep the widest copy.
#pragma once

#include <cstddef>

#include "host/cpu/portable/kernels.h"

namespace anygemm::host::portable {

template <typename Isa, size_t kLines>
class Tile {
 public:
  static void add_chunk(const TileWork& work) {
    const Accumulators chunk =
        work.step_kind == StepKind::element ? products(work, 0, work.k) : scaled_dots(work);
    for (size_t line = 0; line < kLines; ++line) {
      for (size_t half = 0; half < 2; ++half) {
        float* total = work.totals + line * work.totals_stride + half * Isa::kLanes;
        Isa::store(total, Isa::add(Isa::load(total), chunk.at[line][half]));
      }
    }
  }

 private:
  using Vector = typename Isa::Vector;
  struct Accumulators {
    Vector at[kLines][2];
  };

  static Vector from_panel(const TileWork& work, size_t index, size_t half) {
    return Isa::load(work.panel + (2 * index + half) * Isa::kLanes);
  }

  static Vector from_line(const TileWork& work, size_t line, size_t index) {
    return Isa::splat(work.lines[line * kLineStride + index]);
  }

  static Accumulators products(const TileWork& work, size_t first, size_t count) {
    Accumulators sums{};
    for (size_t i = first; i < first + count; ++i) {
      const Vector low = from_panel(work, i, 0);
      const Vector high = from_panel(work, i, 1);
      for (size_t line = 0; line < kLines; ++line) {
        const Vector x = from_line(work, line, i);
        sums.at[line][0] = Isa::add(sums.at[line][0], Isa::multiply(low, x));
        sums.at[line][1] = Isa::add(sums.at[line][1], Isa::multiply(high, x));
      }
    }
    return sums;
  }

  static Accumulators scaled_dots(const TileWork& work) {
    const bool has_half_terms = work.step_kind == StepKind::halved_offset_dot;
    const bool halved = has_half_terms || work.step_kind == StepKind::halved_dot;
    Accumulators chunk{};
    for (size_t step = 0; step < work.k / kStepLength; ++step) {
      const Accumulators dots = products(work, step * kStepLength, halved ? kStepLength / 2 : kStepLength);
      const Accumulators last_dots =
          products(work, step * kStepLength + kStepLength / 2, halved ? kStepLength / 2 : 0);
      for (size_t line = 0; line < kLines; ++line) {
        const Vector b_scale = from_line(work, line, kFirstFactors + step);
        for (size_t half = 0; half < 2; ++half) {
          Vector u = Isa::multiply(from_panel(work, kFirstFactors + step, half), dots.at[line][half]);
          if (work.step_kind != StepKind::scaled_dot) {
            const Vector sum =
                halved ? last_dots.at[line][half] : from_line(work, line, kSecondFactors + step);
            u = Isa::add(u, Isa::multiply(from_panel(work, kSecondFactors + step, half), sum));
          }
          for (size_t term = kHalfTerms + 2 * step; has_half_terms && term < kHalfTerms + 2 * step + 2;
               ++term)
            u = Isa::add(u, Isa::multiply(from_panel(work, term, half), from_line(work, line, term)));
          chunk.at[line][half] = Isa::add(chunk.at[line][half], Isa::multiply(u, b_scale));
        }
      }
    }
    return chunk;
  }
};

// Whole tiles, then one of just the lines that are left.
template <typename Isa, size_t kLines = kTileLines>
void add_chunk(const TileWork& work) {
  TileWork rest = work;
  for (; rest.line_count >= kLines; rest.line_count -= kLines) {
    Tile<Isa, kLines>::add_chunk(rest);
    rest.lines += kLines * kLineStride;
    rest.totals += kLines * rest.totals_stride;
  }
  if constexpr (kLines > 1) {
    if (rest.line_count != 0) add_chunk<Isa, kLines - 1>(rest);
  }
}

template <typename Isa>
constexpr Kernels kernels_of(VectorWidth width) {
  return {.lanes = 2 * Isa::kLanes,
          .add_chunk = add_chunk<Isa>,
          .has_avx2 = width >= VectorWidth::avx2,
          .has_neon = width == VectorWidth::neon};
}

}  // namespace anygemm::host::portable
