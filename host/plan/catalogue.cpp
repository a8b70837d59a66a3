#include "host/plan/catalogue.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "host/plan/order.h"
#include "host/plan/shader_interface.h"
#include "host/plan/units.h"

namespace anygemm::host {
namespace {

constexpr Kernel scalar(Extent workers, Extent repeat, uint32_t buffers) {
  return {
      .family = Family::scalar, .unit = {4, 4, 4}, .workers = workers, .repeat = repeat, .buffers = buffers};
}

constexpr Kernel dot(Extent workers, Extent repeat, uint32_t buffers) {
  return {
      .family = Family::dot, .unit = {4, 4, 32}, .workers = workers, .repeat = repeat, .buffers = buffers};
}

constexpr Kernel vector(uint32_t depth, Extent workers, Extent repeat) {
  return {.family = Family::vector, .unit = {1, 1, depth}, .workers = workers, .repeat = repeat};
}

// `copied` is both, with B through shared memory.
enum class Packed { neither, a, b, both, copied };

// `columns`, if given, is the width of a tile that takes the device's narrowest unit.
constexpr Kernel matrix(Extent workers, Extent repeat, uint32_t buffers, Packed packed,
                        uint32_t columns = 0) {
  return {.family = Family::matrix,
          .workers = workers,
          .repeat = repeat,
          .buffers = buffers,
          .a_packed = packed != Packed::neither && packed != Packed::b,
          .b_packed = packed != Packed::neither && packed != Packed::a,
          .narrow_n = columns,
          .b_copied = packed == Packed::copied};
}

constexpr Kernel overlapped(uint32_t units, Kernel kernel, uint32_t fence = 0) {
  kernel.overlap = units;
  kernel.fence = fence;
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

std::optional<Kernel> fitted(Kernel kernel, UnitType type, const Product& product, const Target& target) {
  const std::optional<Extent> unit = main_unit(target.facts, type);
  if (!unit) return std::nullopt;
  kernel.unit_type = type;
  kernel.unit = *unit;
  kernel.a_packed = kernel.a_packed || product.a.is_in_fragments();
  if (product.b.is_in_fragments() && !kernel.b_packed) {
    kernel.b_packed = true;
    kernel.b_copied = kernel.overlap != 0;
  }
  if (kernel.narrow_n != 0 && !kernel.b_packed && !product.has_sums_at(Determinism::batch))
    kernel.unit = narrow_unit(target.facts, type, *unit);
  if (kernel.narrow_n >= kernel.unit.n || kernel.b_packed) kernel.narrow_n = 0;
  return kernel;
}

// The forms of a kernel that add in the order of the batch level.
std::vector<Kernel> in_batch_order(Kernel kernel, const Product& product) {
  const Order order = order_of(kernel, product);
  const bool is_vector = kernel.family == Family::vector;
  const bool spreads = kernel.workers.k > 1 && order.strands != 0;
  if (order.strands != 0) {
    if (is_vector) kernel.unit.k = order.strand_step;
    kernel.repeat.k = order.strand_step / kernel.unit.k;
    kernel.overlap = std::min(kernel.overlap, kernel.repeat.k);
  }
  if (is_vector) {
    if (!spreads) return {};
    kernel.workers = {kernel.worker_count() / order.strands, 1, order.strands};
    return {kernel};
  }
  std::vector<Kernel> forms;
  if (spreads && kernel.workers.m * kernel.workers.n <= 2) {
    forms.push_back(kernel);
    forms.back().workers.k = order.strands;
    forms.back().buffers = 1;
  }
  kernel.workers.k = 1;
  if (kernel.worker_count() > 1) forms.push_back(kernel);
  return forms;
}

}  // namespace

std::vector<Kernel> catalogue(const Product& product, const Target& target) {
  std::vector<Kernel> kernels;
  const auto add_once = [&](const Kernel& kernel) {
    if (std::find(kernels.begin(), kernels.end(), kernel) == kernels.end()) kernels.push_back(kernel);
  };
  const auto add = [&](const std::optional<Kernel>& kernel) {
    if (!kernel) return;
    if (product.has_sums_at(Determinism::batch)) {
      std::ranges::for_each(in_batch_order(*kernel, product), add_once);
    } else {
      add_once(*kernel);
    }
  };
  if (product.has_portable_records()) {
    std::ranges::for_each(kPortableRecordKernels, add);
    if (!target.facts.int8_dot_product) std::ranges::for_each(kOneRowRecordKernels, add);
    std::ranges::for_each(kDotKernels, add);
    for (const Kernel& in_slices : kScaledMatrixKernels) {
      std::optional<Kernel> kernel = fitted(in_slices, UnitType::int8, product, target);
      if (kernel) kernel->repeat.k *= std::max(kSliceLength / kernel->unit.k, 1U);
      add(kernel);
    }
    return kernels;
  }
  const bool is_portable = product.has_sums_at(Determinism::portable);
  if (product.determinism != Determinism::run && !product.is_int8()) std::ranges::for_each(kNarrowTiles, add);
  const bool quantized = is_quantized(product.a.type);
  for (const Kernel& kernel : kernels_for(product.a)) {
    if (is_portable && kernel.family != Family::scalar) continue;
    if (kernel.family != Family::matrix) {
      add(kernel);
      continue;
    }
    add(fitted(kernel, product.is_int8() ? UnitType::int8 : UnitType::f16, product, target));
    if (!quantized && !product.is_int8()) add(fitted(kernel, UnitType::bf16, product, target));
  }
  if (product.narrowing.f16_pairs && product.determinism == Determinism::run) {
    for (Kernel kernel : kPairKernels) {
      kernel.in_pairs = true;
      add(fitted(kernel, UnitType::f16, product, target));
    }
  }
  if ((quantized && !is_portable) || product.is_int8()) std::ranges::for_each(kDotKernels, add);
  return kernels;
}

}  // namespace anygemm::host
