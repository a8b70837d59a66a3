#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "host/device/facts.h"

namespace anygemm::host {

enum class Family { scalar, vector, matrix, dot };
std::string_view family_name(Family family);
std::optional<Family> family_named(std::string_view name);

std::string_view mma_type_name(MmaType type);

struct Extent {
  uint32_t m = 1;
  uint32_t n = 1;
  uint32_t k = 1;
  bool operator==(const Extent&) const = default;
};

// A kernel and its tile. shaders/common/constants.glsl explains workers, units and buffers.
struct Kernel {
  Family family = Family::scalar;
  MmaType mma_type = MmaType::f16;  // Matrix kernels only.
  Extent mma_shape;
  Extent grid;
  Extent fragments;  // The units of one worker; along k, in one step.
  uint32_t stages = 1;
  bool a_packed = false;  // Matrix kernels only: the operand is read in fragment order, which a first pass
                          // writes if need be.
  bool b_packed = false;
  uint32_t narrow_n =
      0;  // Matrix kernels only: if not zero, the tile has only this many of its one unit's columns.
  bool b_copied = false;  // Matrix kernels only: packed B passes through shared memory.
  // Matrix and scalar kernels only: if not zero, the next step is published after so many units of depth.
  uint32_t pipelined_at = 0;
  // Matrix kernels only: if not zero, a step has a fence after so many quarters of its last unit of depth.
  uint32_t scheduling_barrier = 0;
  bool split_f16 = false;  // Matrix kernels only: f32 inputs are multiplied as pairs of f16.

  [[nodiscard]] Extent tile() const {
    return {mma_shape.m * grid.m * fragments.m, narrow_n != 0 ? narrow_n : mma_shape.n * grid.n * fragments.n,
            mma_shape.k * grid.k * fragments.k};
  }
  // The fragments that one unit of an input takes.
  [[nodiscard]] uint32_t planes() const { return split_f16 ? 2 : 1; }
  [[nodiscard]] uint32_t grid_size() const { return grid.m * grid.n * grid.k; }
  bool operator==(const Kernel&) const = default;
};

inline constexpr uint32_t kMaxSchedulingBarrier = 4;
inline constexpr uint32_t kMaxSplitK = 256;

// A kernel, and the parts into which it cuts k. A split of zero leaves that open.
struct KernelChoice {
  Kernel kernel;
  uint32_t split = 0;
  // Only the last wave of tiles is cut, so that it fills the device as the others do.
  bool splits_tail = false;
};

// Such as "matrix-f16-u16x16x16-w2x4x1-r4x4x2-b1-pp/split2"; docs/architecture.md has the grammar.
std::string name_of(const Kernel& kernel);
std::string name_of(const KernelChoice& choice);
// Throws an Error for text that name_of could not have written.
KernelChoice parse_kernel(std::string_view name);

}  // namespace anygemm::host
