#include "host/cpu/reference/tile.h"

#include <algorithm>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/epilogue.h"
#include "host/cpu/reference/stored.h"
#include "host/cpu/reference/tolerance.h"
#include "host/cpu/reference/weight_errors.h"

namespace anygemm::host {
namespace {

static_assert(kPanelK % kSubBlockLength == 0);

void make_absolute(Panel& panel) {
  for (double& value : panel.values()) value = std::abs(value);
}

// Leaves in both panels the sizes at which their terms are summed.
void add_weight_errors(const Problem& problem, const StoredWeights& weights, const WeightErrors& bounds,
                       IndexRange rows, IndexRange k_range, Panel& a, Panel& b, TileSums& result) {
  Panel& sums = result.weight_errors;
  if (may_round_b_to_bytes(problem)) {
    const Panel b_errors = byte_rounding_errors(b);
    make_absolute(a);
    multiply_add(a, b_errors, sums);
    for (size_t i = 0; i < b.values().size(); ++i)
      b.values()[i] = std::abs(b.values()[i]) + b_errors.values()[i];
  }
  make_absolute(b);
  Panel a_errors(rows.count, k_range.count);
  for (uint64_t i = 0; i < rows.count; ++i) {
    for (uint64_t p = 0; p < k_range.count; p += kSubBlockLength) {
      const SubBlock sub_block = weights.sub_block(rows.first + i, k_range.first + p);
      bounds.bound(sub_block, a_errors.row(i) + p, a.row(i) + p);
      result.a_floors[i] = std::max(result.a_floors[i], bounds.floor(sub_block));
    }
  }
  multiply_add(a_errors, b, sums);
}

// Leaves absolute values in both panels.
void add_magnitudes(const Problem& problem, Panel& a, Panel& b, TileSums& result) {
  make_absolute(a);
  make_absolute(b);
  multiply_add(a, b, result.magnitudes);
  for (size_t p = 0; p < a.columns(); ++p) {
    for (size_t i = 0; i < a.rows(); ++i) result.a_magnitudes[i] += a.row(i)[p];
    for (size_t j = 0; j < b.columns(); ++j) result.b_magnitudes[j] += b.row(p)[j];
  }
  if (!problem.narrowing.f16) return;
  for (size_t i = 0; i < a.rows(); ++i) {
    const double amax = *std::max_element(a.row(i), a.row(i) + a.columns());
    result.a_floors[i] = std::max(result.a_floors[i], input_floor(problem, problem.a.type, amax));
  }
  for (size_t j = 0; j < b.columns(); ++j) {
    double amax = 0;
    for (size_t p = 0; p < b.rows(); ++p) amax = std::max(amax, b.row(p)[j]);
    result.b_floors[j] = std::max(result.b_floors[j], input_floor(problem, problem.b.type, amax));
  }
}

}  // namespace

IndexRange piece(uint64_t index, uint64_t length, uint64_t total) {
  return {.first = index * length, .count = std::min(length, total - index * length)};
}

TileGrid::TileGrid(const Problem& problem)
    : problem_(&problem), across_(divide_up(problem.n, kTileSide)), down_(divide_up(problem.m, kTileSide)) {}

uint64_t TileGrid::operations_per_tile() const {
  constexpr uint64_t kEpilogueOperations = 32;
  return std::min(problem_->m, kTileSide) * std::min(problem_->n, kTileSide) *
         (problem_->k + kEpilogueOperations);
}

Tile TileGrid::at(uint64_t index) const {
  const uint64_t batch = index / (across_ * down_);
  return {.batch = {batch % problem_->batch_count[0], batch / problem_->batch_count[0]},
          .rows = piece(index / across_ % down_, kTileSide, problem_->m),
          .columns = piece(index % across_, kTileSide, problem_->n)};
}

TileSums sum_tile(const Problem& problem, const Operands& operands, const Tile& tile, Magnitudes magnitudes) {
  TileSums result;
  result.sums.reset(tile.rows.count, tile.columns.count);
  result.magnitudes.reset(tile.rows.count, tile.columns.count);
  result.a_magnitudes.resize(tile.rows.count);
  result.b_magnitudes.resize(tile.columns.count);
  result.a_floors.resize(tile.rows.count);
  result.b_floors.resize(tile.columns.count);
  result.weight_errors.reset(tile.rows.count, tile.columns.count);
  result.a_scales = read_scales(problem, operands, Operand::a, tile.batch, tile.rows);
  result.b_scales = read_scales(problem, operands, Operand::b, tile.batch, tile.columns);
  if (!has_sums(problem, operands, tile.batch)) return result;

  const bool compensate = problem.d.type == Type::f64;
  Panel lost(compensate ? tile.rows.count : 0, tile.columns.count);
  Panel a;
  Panel b;
  for (uint64_t step = 0; step < divide_up(problem.k, kPanelK); ++step) {
    const IndexRange k_range = piece(step, kPanelK, problem.k);
    read_panel(problem, operands, Operand::a, tile.batch, tile.rows, k_range, a);
    read_panel(problem, operands, Operand::b, tile.batch, k_range, tile.columns, b);
    if (compensate) {
      multiply_add_compensated(a, b, result.sums, lost);
    } else {
      multiply_add(a, b, result.sums);
    }
    if (magnitudes == Magnitudes::skip) continue;
    if (is_quantized(problem.a.type)) {
      add_weight_errors(problem, StoredWeights(problem, operands, tile.batch),
                        WeightErrors(problem, magnitudes == Magnitudes::gather_exact), tile.rows, k_range, a,
                        b, result);
    }
    add_magnitudes(problem, a, b, result);
  }
  if (problem.a.type == Type::i8) {
    for (double& sum : result.sums.values()) sum = wrapped(sum);
  }
  for (size_t i = 0; i < lost.values().size(); ++i) {
    // An infinite sum leaves a NaN behind.
    if (std::isfinite(lost.values()[i])) result.sums.values()[i] += lost.values()[i];
  }
  return result;
}

Panel read_tile(const Problem& problem, const Operands& operands, Operand operand, const Tile& tile) {
  Panel panel(tile.rows.count, tile.columns.count);
  if (is_used(problem, operand)) {
    read_panel(problem, operands, operand, tile.batch, tile.rows, tile.columns, panel);
  }
  return panel;
}

}  // namespace anygemm::host
