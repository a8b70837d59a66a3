#include "host/plan/catalogue.h"

#include <array>
#include <optional>
#include <tuple>

namespace anygemm::host {
namespace {

constexpr Kernel scalar(Extent workers, Extent repeat, uint32_t buffers) {
  return {
      .family = Family::scalar, .unit = {4, 4, 4}, .workers = workers, .repeat = repeat, .buffers = buffers};
}

constexpr Kernel vector(uint32_t depth, Extent workers, Extent repeat) {
  return {.family = Family::vector, .unit = {1, 1, depth}, .workers = workers, .repeat = repeat};
}

enum class Packed { neither, a, b, both };

constexpr Kernel matrix(Extent workers, Extent repeat, uint32_t stages, uint32_t buffers, Packed packed) {
  return {.family = Family::matrix,
          .unit = {},
          .workers = workers,
          .repeat = repeat,
          .stages = stages,
          .buffers = buffers,
          .a_packed = packed == Packed::a || packed == Packed::both,
          .b_packed = packed == Packed::b || packed == Packed::both};
}

constexpr std::array kPlainKernels{
    scalar({16, 16, 1}, {2, 4, 2}, 2), scalar({16, 16, 1}, {2, 2, 2}, 2), scalar({16, 8, 1}, {2, 2, 2}, 2),
    scalar({16, 8, 1}, {1, 2, 4}, 1),  scalar({8, 8, 1}, {1, 1, 4}, 1),   scalar({32, 4, 1}, {1, 1, 4}, 1),
    vector(8, {1, 1, 128}, {4, 1, 1}), vector(8, {4, 1, 32}, {4, 4, 1}),  vector(4, {4, 1, 32}, {4, 1, 1}),
    vector(4, {32, 1, 4}, {4, 1, 1}),
};

constexpr std::array kMatrixKernels{
    matrix({2, 4, 1}, {4, 4, 1}, 2, 1, Packed::both),    matrix({2, 2, 1}, {2, 2, 2}, 2, 1, Packed::both),
    matrix({2, 2, 1}, {4, 4, 2}, 1, 2, Packed::neither), matrix({2, 2, 1}, {2, 2, 4}, 2, 2, Packed::neither),
    matrix({2, 1, 2}, {2, 1, 4}, 2, 1, Packed::neither),
};

// The shape that does the most work in one operation, and among equals the squarest.
std::optional<Extent> largest_unit(const DeviceFacts& facts, UnitType type) {
  std::optional<Extent> best;
  const auto merit = [](Extent unit) {
    return std::tuple{unit.m * unit.n * unit.k, std::min(unit.m, unit.n)};
  };
  for (const MatrixShape& shape : facts.matrix_shapes) {
    const Extent unit{shape.m, shape.n, shape.k};
    if (shape.type == type && (!best || merit(unit) > merit(*best))) best = unit;
  }
  return best;
}

}  // namespace

std::vector<Kernel> catalogue(const DeviceFacts& facts) {
  std::vector<Kernel> kernels(kPlainKernels.begin(), kPlainKernels.end());
  for (const UnitType type : {UnitType::f16, UnitType::bf16}) {
    const std::optional<Extent> unit = largest_unit(facts, type);
    if (!unit) continue;
    for (Kernel kernel : kMatrixKernels) {
      kernel.unit_type = type;
      kernel.unit = *unit;
      kernels.push_back(kernel);
    }
  }
  return kernels;
}

}  // namespace anygemm::host
