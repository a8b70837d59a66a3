#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "host/device/facts.h"

// The parameters that make one GEMM kernel out of a family's shader, and the names that spell them.
namespace anygemm::host {

// The first word of a kernel's name. families/family.h has all else about a family.
enum class Family { scalar, vector, matrix, dot, gemv, gemv_matrix, dot2, dot_matrix };
std::string_view family_name(Family family);
std::optional<Family> family_named(std::string_view name);

inline constexpr std::array<std::string_view, 3> kMmaTypeNames{"f16", "bf16", "int8"};
constexpr std::string_view mma_type_name(MmaType type) { return kMmaTypeNames.at(static_cast<size_t>(type)); }

struct Extent {
  uint32_t m = 1;
  uint32_t n = 1;
  uint32_t k = 1;
  bool operator==(const Extent&) const = default;
};

struct Kernel {
  Family family = Family::scalar;
  MmaType mma_type = MmaType::f16;  // Matrix kernels only.
  Extent mma_shape;                 // What one multiplication handles. One block of this shape is a fragment.
  Extent grid;                      // Of subgroups in matrix kernels, and of invocations in the others.
  Extent fragments;                 // For each of those; along K, in one step of the K loop.
  uint32_t stages = 1;              // 2 is double buffering.
  // The next four are for matrix kernels only. A packed input is read in fragment order, which a first pass
  // writes if the caller has not.
  bool a_packed = false;
  bool b_packed = false;
  uint32_t narrow_n = 0;  // If not zero, the tile has only this many of its one fragment's columns.
  bool b_copied = false;  // Packed B passes through shared memory.
  // Software pipelining: if not zero, the next step is stored to shared memory after so many fragments along
  // K.
  uint32_t pipelined_at = 0;
  // If not zero, a scheduling barrier follows so many quarters of a step's last fragments along K.
  uint32_t scheduling_barrier = 0;
  bool split_f16 = false;  // Matrix kernels only: each f32 input value is multiplied as two f16.

  [[nodiscard]] Extent tile() const {
    return {mma_shape.m * grid.m * fragments.m, narrow_n != 0 ? narrow_n : mma_shape.n * grid.n * fragments.n,
            mma_shape.k * grid.k * fragments.k};
  }
  // The fragments that hold one block of an input.
  [[nodiscard]] uint32_t planes() const { return split_f16 ? 2 : 1; }
  [[nodiscard]] uint32_t grid_size() const { return grid.m * grid.n * grid.k; }
  bool operator==(const Kernel&) const = default;
};

inline constexpr uint32_t kMaxSchedulingBarrier = 4;
inline constexpr uint32_t kMaxSplitK = 256;

// A kernel and its split-K.
struct KernelChoice {
  Kernel kernel;
  uint32_t split = 0;        // The number of splits. Zero leaves it to the planner.
  bool splits_tail = false;  // Only the last wave of tiles is split, so that it too fills the device.
};

// Such as "matrix-f16-u16x16x16-w2x4x1-r4x4x2-b1-pp/split2"; docs/tuning.md has the grammar.
std::string name_of(const Kernel& kernel);
std::string name_of(const KernelChoice& choice);
// Throws an Error for text that name_of could not have written.
KernelChoice parse_kernel(std::string_view name);

}  // namespace anygemm::host
