#include "host/ops/gemm/catalogue.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr Kernel scalar(Extent grid, Extent fragments, uint32_t stages) {
  return {.family = Family::scalar,
          .mma_shape = {4, 4, 4},
          .grid = grid,
          .fragments = fragments,
          .stages = stages};
}

constexpr Kernel dot(Extent grid, Extent fragments, uint32_t stages) {
  return {
      .family = Family::dot, .mma_shape = {4, 4, 32}, .grid = grid, .fragments = fragments, .stages = stages};
}

constexpr Kernel vector(uint32_t depth, Extent grid, Extent fragments) {
  return {.family = Family::vector, .mma_shape = {1, 1, depth}, .grid = grid, .fragments = fragments};
}

// `copied` is both, with B through shared memory.
enum class Packed { neither, a, b, both, copied };

// `columns`, if given, is the width of a tile that takes the device's narrowest unit.
constexpr Kernel matrix(Extent grid, Extent fragments, uint32_t stages, Packed packed, uint32_t columns = 0) {
  return {.family = Family::matrix,
          .grid = grid,
          .fragments = fragments,
          .stages = stages,
          .a_packed = packed != Packed::neither && packed != Packed::b,
          .b_packed = packed != Packed::neither && packed != Packed::a,
          .narrow_n = columns,
          .b_copied = packed == Packed::copied};
}

constexpr Kernel overlapped(uint32_t units, Kernel kernel, uint32_t scheduling_barrier = 0) {
  kernel.pipelined_at = units;
  kernel.scheduling_barrier = scheduling_barrier;
  return kernel;
}

// Chosen from sweeps on an H100, with smaller tiles for devices that have less shared memory or fewer
// registers.
// clang-format off
constexpr std::array kDenseKernels{
    scalar({16, 16, 1}, {4, 2, 4}, 1),
    overlapped(2, scalar({8, 16, 1}, {4, 2, 4}, 2)),
    overlapped(2, scalar({8, 16, 1}, {4, 2, 2}, 2)),
    overlapped(4, scalar({16, 16, 1}, {2, 2, 4}, 2)),
    scalar({16, 8, 1}, {2, 2, 2}, 2),
    scalar({16, 8, 1}, {1, 2, 4}, 1),
    scalar({16, 8, 1}, {1, 1, 8}, 1),
    scalar({8, 8, 1}, {1, 1, 4}, 1),
    scalar({32, 4, 1}, {1, 1, 4}, 1),
    vector(8, {1, 1, 128}, {4, 1, 1}),
    vector(8, {4, 1, 32}, {4, 1, 1}),
    vector(8, {1, 1, 128}, {4, 2, 1}),
    vector(8, {4, 1, 32}, {4, 4, 1}),
    vector(4, {4, 1, 32}, {4, 8, 1}),
    vector(4, {32, 1, 4}, {4, 1, 1}),
    vector(8, {4, 1, 64}, {4, 1, 1}),
    vector(8, {8, 1, 16}, {8, 1, 1}),
    vector(4, {32, 1, 8}, {2, 4, 1}),
    vector(4, {16, 1, 8}, {4, 4, 1}),
    matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a),
    overlapped(2, matrix({8, 1, 1}, {4, 4, 8}, 2, Packed::a)),
    matrix({2, 2, 1}, {4, 4, 2}, 1, Packed::both),
    matrix({2, 2, 1}, {4, 2, 4}, 2, Packed::both),
    matrix({2, 2, 2}, {2, 2, 4}, 2, Packed::both),
    matrix({2, 2, 1}, {4, 4, 4}, 1, Packed::neither),
    matrix({2, 2, 2}, {4, 2, 2}, 1, Packed::neither),
    matrix({2, 2, 1}, {4, 2, 4}, 1, Packed::neither),
    matrix({2, 2, 1}, {2, 2, 4}, 2, Packed::neither),
    matrix({2, 2, 1}, {2, 2, 2}, 1, Packed::neither),
    matrix({2, 1, 4}, {1, 2, 4}, 1, Packed::neither),
    matrix({4, 1, 2}, {1, 4, 4}, 1, Packed::neither),
    matrix({2, 1, 4}, {1, 2, 4}, 1, Packed::b),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 8),
    matrix({2, 2, 1}, {1, 1, 4}, 1, Packed::neither),
};

// For f32 inputs as pairs of f16.
constexpr std::array kPairKernels{
    overlapped(1, matrix({8, 1, 1}, {2, 4, 2}, 2, Packed::copied)),
    matrix({2, 2, 1}, {4, 2, 2}, 1, Packed::both),
    matrix({2, 2, 1}, {2, 2, 2}, 1, Packed::both),
};

constexpr std::array kQuantizedKernels{
    vector(32, {4, 1, 64}, {2, 1, 1}),
    vector(32, {4, 1, 32}, {2, 1, 1}),
    vector(32, {8, 1, 16}, {2, 2, 1}),
    vector(32, {4, 1, 32}, {2, 2, 1}),
    vector(32, {8, 1, 16}, {2, 4, 1}),
    vector(32, {16, 1, 8}, {2, 8, 1}),
    scalar({16, 16, 1}, {2, 2, 8}, 1),
    scalar({16, 8, 1}, {1, 1, 8}, 1),
    scalar({16, 4, 1}, {1, 1, 8}, 1),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 2),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 8),
    matrix({2, 1, 2}, {1, 1, 8}, 1, Packed::neither, 8),
    matrix({4, 1, 1}, {1, 1, 8}, 1, Packed::neither),
    matrix({4, 1, 1}, {1, 2, 8}, 1, Packed::neither),
    matrix({2, 1, 2}, {1, 2, 4}, 1, Packed::neither),
    matrix({4, 1, 1}, {2, 4, 4}, 1, Packed::neither),
    matrix({2, 2, 1}, {4, 4, 4}, 1, Packed::neither),
    matrix({2, 4, 1}, {4, 4, 4}, 2, Packed::b),
    matrix({2, 2, 1}, {2, 2, 4}, 1, Packed::neither),
};

// For quantized weights that are packed in fragment order.
constexpr std::array kBundleKernels{
    matrix({1, 1, 8}, {1, 1, 16}, 1, Packed::a, 1),
    matrix({1, 1, 8}, {1, 1, 16}, 1, Packed::a, 2),
    matrix({1, 1, 4}, {1, 1, 16}, 1, Packed::a, 1),
    matrix({1, 1, 4}, {2, 1, 8}, 2, Packed::a, 2),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 1),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 4),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a, 4),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 8),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a, 8),
    matrix({4, 1, 2}, {2, 1, 8}, 2, Packed::a, 8),
    matrix({2, 1, 2}, {2, 1, 8}, 2, Packed::a, 8),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a),
    matrix({4, 1, 1}, {2, 1, 8}, 2, Packed::a),
    matrix({4, 1, 2}, {2, 1, 8}, 2, Packed::a),
    matrix({2, 1, 1}, {1, 1, 4}, 1, Packed::a),
    matrix({4, 1, 1}, {2, 2, 8}, 2, Packed::a),
    overlapped(1, matrix({4, 1, 2}, {2, 2, 8}, 2, Packed::a)),
    matrix({4, 1, 1}, {1, 2, 8}, 2, Packed::a),
    matrix({4, 1, 1}, {2, 4, 4}, 2, Packed::a),
    matrix({4, 1, 2}, {2, 4, 4}, 2, Packed::a),
    overlapped(1, matrix({8, 1, 1}, {2, 4, 8}, 2, Packed::a), 4),
    overlapped(1, matrix({8, 1, 1}, {2, 6, 4}, 2, Packed::a)),
    overlapped(1, matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a), 4),
    overlapped(1, matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::copied), 3),
    matrix({4, 1, 1}, {2, 4, 4}, 1, Packed::both),
};

constexpr std::array kDotKernels{
    dot({16, 16, 1}, {2, 2, 2}, 2),
    dot({16, 8, 1}, {2, 2, 2}, 1),
    dot({16, 8, 1}, {1, 2, 2}, 1),
    dot({16, 8, 1}, {1, 1, 4}, 1),
    dot({32, 4, 1}, {1, 1, 4}, 1),
};

// A sum whose order is fixed can hardly spread along k, so few columns need narrow tiles.
constexpr std::array kNarrowTiles{
    scalar({32, 1, 1}, {1, 1, 8}, 1),
    scalar({16, 2, 1}, {1, 1, 8}, 1),
};

constexpr std::array kPortableRecordKernels{
    vector(32, {4, 1, 64}, {2, 1, 1}),
    vector(32, {4, 1, 32}, {2, 1, 1}),
    vector(32, {4, 1, 32}, {4, 2, 1}),
    vector(32, {8, 1, 16}, {2, 2, 1}),
    vector(32, {4, 1, 32}, {4, 4, 1}),
    vector(32, {8, 1, 16}, {2, 4, 1}),
    vector(32, {4, 1, 32}, {4, 8, 1}),
    vector(32, {8, 1, 16}, {2, 8, 1}),
    dot({16, 4, 1}, {1, 1, 4}, 1),
    dot({16, 8, 1}, {2, 1, 2}, 1),
};

// Without packed dot products each row takes more registers, and Apple's GPUs have room for one row of Q6_K.
constexpr std::array kOneRowRecordKernels{
    vector(32, {4, 1, 32}, {1, 1, 1}),
    vector(32, {8, 1, 16}, {1, 8, 1}),
};

// For those on integer matrix units. Their depth is counted in slices, whatever the unit's.
constexpr std::array kScaledMatrixKernels{
    matrix({4, 1, 1}, {1, 1, 4}, 1, Packed::neither),
    matrix({4, 1, 1}, {1, 2, 4}, 1, Packed::neither),
    matrix({2, 2, 1}, {2, 2, 4}, 1, Packed::neither),
    matrix({4, 1, 1}, {2, 1, 2}, 2, Packed::neither),
    matrix({4, 1, 1}, {2, 2, 2}, 2, Packed::neither),
    matrix({2, 2, 1}, {2, 4, 2}, 2, Packed::neither),
    matrix({4, 2, 1}, {2, 4, 2}, 1, Packed::neither),
};
// clang-format on

std::span<const Kernel> kernels_for(const Storage& a) {
  if (!is_quantized(a.type)) return kDenseKernels;
  return a.is_in_fragments() ? std::span<const Kernel>(kBundleKernels) : kQuantizedKernels;
}

std::optional<Kernel> fitted(Kernel kernel, MmaType type, const Gemm& gemm, const Target& target) {
  const std::optional<Extent> mma_shape = main_mma_shape(target.facts, type);
  if (!mma_shape) return std::nullopt;
  kernel.mma_type = type;
  kernel.mma_shape = *mma_shape;
  kernel.a_packed = kernel.a_packed || gemm.a.is_in_fragments();
  if (gemm.b.is_in_fragments() && !kernel.b_packed) {
    kernel.b_packed = true;
    kernel.b_copied = kernel.pipelined_at != 0;
  }
  if (kernel.narrow_n != 0 && !kernel.b_packed && !gemm.has_fixed_order_at(Determinism::batch))
    kernel.mma_shape = narrow_mma_shape(target.facts, type, *mma_shape);
  if (kernel.narrow_n >= kernel.mma_shape.n || kernel.b_packed) kernel.narrow_n = 0;
  return kernel;
}

// The forms of a kernel that add in the order of the batch level.
std::vector<Kernel> in_batch_order(Kernel kernel, const Gemm& gemm) {
  const Order order = order_of(kernel, gemm);
  const bool is_vector = kernel.family == Family::vector;
  const bool spreads = kernel.grid.k > 1 && order.strands != 0;
  if (order.strands != 0) {
    if (is_vector) kernel.mma_shape.k = order.strand_step;
    kernel.fragments.k = order.strand_step / kernel.mma_shape.k;
    kernel.pipelined_at = std::min(kernel.pipelined_at, kernel.fragments.k);
  }
  if (is_vector) {
    if (!spreads) return {};
    kernel.grid = {kernel.grid_size() / order.strands, 1, order.strands};
    return {kernel};
  }
  std::vector<Kernel> forms;
  if (spreads && kernel.grid.m * kernel.grid.n <= 2) {
    forms.push_back(kernel);
    forms.back().grid.k = order.strands;
    forms.back().stages = 1;
  }
  kernel.grid.k = 1;
  if (kernel.grid_size() > 1) forms.push_back(kernel);
  return forms;
}

}  // namespace

std::vector<Kernel> catalogue(const Gemm& gemm, const Target& target) {
  std::vector<Kernel> kernels;
  const auto add_once = [&](const Kernel& kernel) {
    if (std::find(kernels.begin(), kernels.end(), kernel) == kernels.end()) kernels.push_back(kernel);
  };
  const auto add = [&](const std::optional<Kernel>& kernel) {
    if (!kernel) return;
    if (gemm.has_fixed_order_at(Determinism::batch)) {
      std::ranges::for_each(in_batch_order(*kernel, gemm), add_once);
    } else {
      add_once(*kernel);
    }
  };
  if (gemm.has_portable_activations()) {
    std::ranges::for_each(kPortableRecordKernels, add);
    if (!target.facts.int8_dot_product) std::ranges::for_each(kOneRowRecordKernels, add);
    std::ranges::for_each(kDotKernels, add);
    for (const Kernel& in_slices : kScaledMatrixKernels) {
      std::optional<Kernel> kernel = fitted(in_slices, MmaType::int8, gemm, target);
      if (kernel) kernel->fragments.k *= std::max(kSubBlockLength / kernel->mma_shape.k, 1U);
      add(kernel);
    }
    return kernels;
  }
  const bool is_portable = gemm.has_fixed_order_at(Determinism::portable);
  if (gemm.determinism != Determinism::run && !gemm.is_int8()) std::ranges::for_each(kNarrowTiles, add);
  const bool quantized = is_quantized(gemm.a.type);
  for (const Kernel& kernel : kernels_for(gemm.a)) {
    if (is_portable && kernel.family != Family::scalar) continue;
    if (kernel.family != Family::matrix) {
      add(kernel);
      continue;
    }
    add(fitted(kernel, gemm.is_int8() ? MmaType::int8 : MmaType::f16, gemm, target));
    if (!quantized && !gemm.is_int8()) add(fitted(kernel, MmaType::bf16, gemm, target));
  }
  if (gemm.narrowing.f16_pairs && gemm.determinism == Determinism::run) {
    for (Kernel kernel : kPairKernels) {
      kernel.split_f16 = true;
      add(fitted(kernel, MmaType::f16, gemm, target));
    }
  }
  if ((quantized && !is_portable) || gemm.is_int8()) std::ranges::for_each(kDotKernels, add);
  return kernels;
}

}  // namespace anygemm::host
