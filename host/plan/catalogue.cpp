#include "host/plan/catalogue.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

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

enum class Packed { neither, a, b, both };

// `columns`, if given, is the width of a tile that takes the device's narrowest unit.
constexpr Kernel matrix(Extent workers, Extent repeat, uint32_t buffers, Packed packed,
                        uint32_t columns = 0) {
  return {.family = Family::matrix,
          .workers = workers,
          .repeat = repeat,
          .buffers = buffers,
          .a_packed = packed == Packed::a || packed == Packed::both,
          .b_packed = packed == Packed::b || packed == Packed::both,
          .narrow_n = columns};
}

// Chosen from sweeps on an H100, with smaller tiles for devices that have less shared memory or fewer
// registers.
// clang-format off
constexpr std::array kDenseKernels{
    scalar({16, 16, 1}, {4, 2, 4}, 1),
    scalar({8, 16, 1}, {4, 2, 4}, 2),
    scalar({16, 16, 1}, {2, 2, 4}, 2),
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
    vector(8, {8, 1, 16}, {8, 1, 1}),
    vector(4, {16, 1, 8}, {4, 4, 1}),
    matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a),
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
    matrix({4, 1, 1}, {1, 2, 8}, 2, Packed::a),
    matrix({4, 1, 1}, {2, 4, 4}, 2, Packed::a),
    matrix({4, 1, 2}, {2, 4, 4}, 2, Packed::a),
    matrix({8, 1, 1}, {2, 4, 8}, 2, Packed::a),
    matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a),
    matrix({4, 1, 1}, {2, 4, 4}, 1, Packed::both),
};

constexpr std::array kDotKernels{
    dot({16, 16, 1}, {2, 2, 2}, 2),
    dot({16, 8, 1}, {2, 2, 2}, 1),
    dot({16, 8, 1}, {1, 2, 2}, 1),
    dot({16, 8, 1}, {1, 1, 4}, 1),
    dot({32, 4, 1}, {1, 1, 4}, 1),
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
  kernel.b_packed = kernel.b_packed || product.b.is_in_fragments();
  if (kernel.narrow_n != 0 && !kernel.b_packed) kernel.unit = narrow_unit(target.facts, type, *unit);
  if (kernel.narrow_n >= kernel.unit.n || kernel.b_packed) kernel.narrow_n = 0;
  return kernel;
}

}  // namespace

std::vector<Kernel> catalogue(const Product& product, const Target& target) {
  std::vector<Kernel> kernels;
  const auto add = [&](const std::optional<Kernel>& kernel) {
    if (kernel && std::find(kernels.begin(), kernels.end(), *kernel) == kernels.end())
      kernels.push_back(*kernel);
  };
  const bool quantized = is_quantized(product.a.type);
  for (const Kernel& kernel : kernels_for(product.a)) {
    if (kernel.family != Family::matrix) {
      add(kernel);
      continue;
    }
    add(fitted(kernel, product.is_int8() ? UnitType::int8 : UnitType::f16, product, target));
    if (!quantized && !product.is_int8()) add(fitted(kernel, UnitType::bf16, product, target));
  }
  if (quantized || product.is_int8()) kernels.insert(kernels.end(), kDotKernels.begin(), kDotKernels.end());
  return kernels;
}

}  // namespace anygemm::host
