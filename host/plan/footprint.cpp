#include "host/plan/footprint.h"

#include <algorithm>

#include "host/plan/arithmetic.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kUnitElementBytes = 2;
constexpr uint64_t kUnitRunLength = 16 / kUnitElementBytes;

// Bounds on the loops inside reading and publishing one run, and inside emitting one group of four sums.
// The second is set by the continued fraction of f64's GELU.
constexpr uint64_t kRunIterations = 40;
constexpr uint64_t kQuadIterations = 60;
constexpr uint64_t kF64QuadIterations = 500;

uint64_t quad_iterations(const Product& product) {
  return product.is_f64() ? kF64QuadIterations : kQuadIterations;
}

// Shared memory that draining may take without lowering the number of resident workgroups much.
uint64_t drain_allowance(const Footprint& footprint, const Target& target) {
  const uint64_t by_registers = footprint.threads * std::max<uint64_t>(footprint.accumulators * 5 / 4, 32);
  return std::min<uint64_t>(std::max(footprint.shared_bytes, by_registers), target.facts.shared_memory_bytes);
}

// Sets the largest divisor of `units` whose shared memory is within the allowance, or else 1.
template <typename BytesFor>
void choose_drain(Footprint& footprint, const Target& target, uint32_t units, BytesFor bytes_for) {
  const uint64_t allowance = drain_allowance(footprint, target);
  uint32_t chosen = units;
  while (chosen > 1 && (units % chosen != 0 || bytes_for(chosen) > allowance)) --chosen;
  footprint.drain_units = chosen;
  footprint.shared_bytes = std::max(footprint.shared_bytes, bytes_for(chosen));
}

Footprint scalar_footprint(const Kernel& kernel, const Product& product) {
  const Extent tile = kernel.tile();
  const uint64_t quads = uint64_t{4} * kernel.repeat.m * kernel.repeat.n;
  Footprint footprint{.threads = kernel.worker_count(), .accumulators = quads * product.sum_bytes()};
  uint64_t runs = 0;
  for (const auto& [input, rows] : {std::pair{&product.a, tile.m}, std::pair{&product.b, tile.n}}) {
    const uint64_t pitch = rows + (input->rows_are_lines ? 4 : 0);
    footprint.shared_bytes += pitch * tile.k * kernel.buffers * product.sum_bytes();
    const uint64_t own_runs = divide_up(uint64_t{rows} * tile.k / 4, footprint.threads);
    footprint.load_registers += own_runs * element_bytes(input->type);
    runs += own_runs;
  }
  footprint.step_iterations = tile.k * (3 * quads + 8) + runs * kRunIterations;
  footprint.item_iterations = quads * quad_iterations(product) + runs * kRunIterations;
  return footprint;
}

Footprint vector_footprint(const Kernel& kernel, const Product& product, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t sums = uint64_t{kernel.repeat.m} * kernel.repeat.n;
  Footprint footprint{.threads = kernel.worker_count(), .accumulators = sums * product.sum_bytes() / 4};
  const uint64_t row_bytes = uint64_t{kernel.repeat.m} * element_bytes(product.a.type) +
                             uint64_t{kernel.repeat.n} * element_bytes(product.b.type);
  footprint.load_registers = row_bytes * kernel.unit.k * kernel.stages / 4;
  choose_drain(footprint, target, kernel.repeat.n, [&](uint64_t columns) {
    return (tile.m * columns | 1) * kernel.workers.k * product.sum_bytes();
  });
  const uint64_t runs = uint64_t{2} * std::max({kernel.unit.k, kernel.repeat.m, kernel.repeat.n});
  footprint.step_iterations = kernel.unit.k * (3 * sums + 2) + runs * kRunIterations;
  footprint.item_iterations =
      (sums + tile.n) * (quad_iterations(product) + 64) + footprint.step_iterations * kernel.stages;
  return footprint;
}

Footprint matrix_footprint(const Kernel& kernel, const Product& product, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t lanes = target.matrix_lanes();
  const uint64_t units = uint64_t{kernel.repeat.m} * kernel.repeat.n;
  Footprint footprint{.threads = kernel.worker_count() * lanes,
                      .accumulators = divide_up(units * kernel.unit.m * kernel.unit.n, lanes)};
  const auto add_operand = [&](const Storage& input, bool packed, uint64_t rows, uint64_t workers) {
    if (packed) {
      footprint.load_registers +=
          divide_up(rows / workers * tile.k / kernel.workers.k * kUnitElementBytes / 4, lanes) *
          kernel.stages;
      return;
    }
    const uint64_t runs = divide_up(rows * tile.k / kUnitRunLength, footprint.threads);
    footprint.load_registers += runs * kUnitRunLength * element_bytes(input.type) / 4 * kernel.stages;
    footprint.shared_bytes += staged_bytes(rows, tile.k, input.rows_are_lines) * kernel.buffers;
  };
  add_operand(product.a, kernel.a_packed, tile.m, kernel.workers.m);
  add_operand(product.b, kernel.b_packed, tile.n, kernel.workers.n);

  const bool m_major = !product.d.rows_are_lines;
  const uint64_t strip_lines = m_major ? kernel.unit.n : kernel.unit.m;
  const uint64_t unit_length = m_major ? kernel.unit.m : kernel.unit.n;
  choose_drain(footprint, target, m_major ? kernel.repeat.m : kernel.repeat.n, [&](uint64_t strip_units) {
    return kernel.worker_count() * strip_lines * (strip_units * unit_length + 4) * product.sum_bytes();
  });
  footprint.step_iterations = 3 * units * kernel.repeat.k + footprint.load_registers * kRunIterations / 4;
  footprint.item_iterations =
      (footprint.accumulators + 4) * (quad_iterations(product) + kernel.workers.k) + 2 * units * units;
  return footprint;
}

}  // namespace

uint64_t staged_bytes(uint64_t rows, uint64_t depth, bool k_major) {
  return (k_major ? rows : depth) * ((k_major ? depth : rows) / kUnitRunLength | 1) * 16;
}

Footprint footprint_of(const Kernel& kernel, const Product& product, const Target& target) {
  if (kernel.family == Family::scalar) return scalar_footprint(kernel, product);
  if (kernel.family == Family::vector) return vector_footprint(kernel, product, target);
  return matrix_footprint(kernel, product, target);
}

}  // namespace anygemm::host
