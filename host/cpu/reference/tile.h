// Cuts D into tiles, and computes one tile's sums in f64 with the magnitudes that its error bounds need.
#pragma once

#include <cstdint>
#include <vector>

#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

inline constexpr uint64_t kTileSide = 128;
inline constexpr uint64_t kPanelK = 64;

// Piece `index` of `total` things cut into pieces of `length`.
IndexRange piece(uint64_t index, uint64_t length, uint64_t total);

// The part of D that one task computes or checks.
struct Tile {
  BatchIndex batch{};
  IndexRange rows;
  IndexRange columns;
};

// Numbers D's tiles: along a row first, then down, then by batch.
class TileGrid {
 public:
  explicit TileGrid(const Problem& problem);

  [[nodiscard]] uint64_t across() const { return across_; }
  [[nodiscard]] uint64_t down() const { return down_; }
  [[nodiscard]] uint64_t batches() const { return problem_->batch_count[0] * problem_->batch_count[1]; }
  [[nodiscard]] uint64_t size() const { return across_ * down_ * batches(); }
  [[nodiscard]] uint64_t operations_per_tile() const;
  [[nodiscard]] Tile at(uint64_t index) const;

 private:
  const Problem* problem_;
  uint64_t across_;
  uint64_t down_;
};

// op(A) * op(B) over one tile; zeros if its batch reads neither. Sums of i8 products have wrapped.
struct TileSums {
  Panel sums;
  std::vector<double> a_scales;  // The scales of an i8 GEMM, not yet applied. Otherwise ones.
  std::vector<double> b_scales;
  // What error bounds need, filled on request: |A| * |B|, and the sums of |A|'s rows and |B|'s columns.
  Panel magnitudes;
  std::vector<double> a_magnitudes;
  std::vector<double> b_magnitudes;
  std::vector<double> a_floors;  // See ElementTerms.
  std::vector<double> b_floors;
  Panel weight_errors;  // What weight_errors.h allows each sum.
};

enum class Magnitudes {
  skip,
  gather,
  gather_exact,  // The data is exact, so no weight rounds.
};
TileSums sum_tile(const Problem& problem, const Operands& operands, const Tile& tile, Magnitudes magnitudes);

// C, D or the bias over one tile; zeros if the problem does not use it.
Panel read_tile(const Problem& problem, const Operands& operands, Operand operand, const Tile& tile);

}  // namespace anygemm::host
