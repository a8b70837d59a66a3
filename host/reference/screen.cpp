#include "host/reference/screen.h"

#include <algorithm>
#include <cmath>

#include "host/plan/arithmetic.h"
#include "host/reference/convert.h"
#include "host/reference/epilogue.h"
#include "host/reference/parallel.h"
#include "host/reference/random.h"
#include "host/reference/tile.h"
#include "host/reference/tolerance.h"

namespace anygemm::host {
namespace {

// The weights' signs are independent of the errors, so by Hoeffding's inequality a checksum strays past this
// many times the root sum of squares of its terms' errors with a probability under 3e-8.
constexpr double kDeviations = 6;

// op(B) * w for one batch, with a column for each column of tiles.
struct FoldedB {
  std::vector<Panel> panels;         // One for each kPanelDepth rows.
  std::vector<double> mean_squares;  // Of B's elements, for each column of tiles.
};

class Screen {
 public:
  Screen(const Problem& problem, const Operands& operands, const CheckOptions& options)
      : problem_(&problem), operands_(&operands), grid_(problem), scalars_(scalars_of(problem)) {
    // Unequal sizes keep equal errors from cancelling.
    Random random(options.seed);
    weights_.resize(problem.n);
    for (double& weight : weights_) weight = (random.one_in(2) ? -1 : 1) * (1 + random.uniform()) / 2;

    const double epsilon = format_of(sum_type(problem)).epsilon();
    output_noise_ = format_of(problem.d.type).epsilon() / 2;
    sum_noise_ = epsilon;
    if (options.exact_sums) return;
    // Rounding grows with the root of k. Truncation grows with k: an H100's matrix units lose k / 100
    // spacings. Narrowing errors are independent from term to term.
    const auto k = static_cast<double>(problem.k);
    sum_noise_ += (std::sqrt(k) / 2 + k / 64) * epsilon + input_error(problem, problem.a.type).relative / 2 +
                  input_error(problem, problem.b.type).relative / 2;
  }

  // Sets the flag of each suspect tile of the batch.
  void scan_batch(uint64_t batch, std::vector<uint8_t>& is_suspect) const {
    const uint64_t first_tile = batch * grid_.down() * grid_.across();
    const FoldedB folded = fold_b(first_tile);
    parallel_for(grid_.down(), kTileSide * (problem_->k + problem_->n),
                 [&](uint64_t band) { scan_band(first_tile + band * grid_.across(), folded, is_suspect); });
  }

 private:
  [[nodiscard]] uint64_t depth_steps() const {
    return is_used(*problem_, Operand::a) ? divide_up(problem_->k, kPanelDepth) : 0;
  }

  [[nodiscard]] FoldedB fold_b(uint64_t first_tile) const {
    FoldedB folded{.panels = {}, .mean_squares = std::vector<double>(grid_.across())};
    for (uint64_t step = 0; step < depth_steps(); ++step) {
      folded.panels.emplace_back(piece(step, kPanelDepth, problem_->k).count, grid_.across());
    }
    parallel_for(grid_.across(), kTileSide * problem_->k, [&](uint64_t group) {
      const Tile tile = grid_.at(first_tile + group);
      Panel b;
      double squares = 0;
      for (uint64_t step = 0; step < depth_steps(); ++step) {
        const IndexRange depth = piece(step, kPanelDepth, problem_->k);
        decode_rows(*problem_, *operands_, Operand::b, tile.batch, depth, tile.columns, b);
        for (size_t p = 0; p < b.rows(); ++p) {
          double sum = 0;
          for (size_t j = 0; j < b.columns(); ++j) {
            sum += b.row(p)[j] * weights_[tile.columns.first + j];
            squares += b.row(p)[j] * b.row(p)[j];
          }
          folded.panels[step].row(p)[group] = sum;
        }
      }
      folded.mean_squares[group] =
          squares / static_cast<double>(std::max<uint64_t>(problem_->k, 1) * tile.columns.count);
    });
    return folded;
  }

  // A band is one row of tiles.
  void scan_band(uint64_t first_tile, const FoldedB& folded, std::vector<uint8_t>& is_suspect) const {
    const Tile band = grid_.at(first_tile);
    Panel checksums(band.rows.count, grid_.across());
    std::vector<double> a_squares(band.rows.count);
    Panel a;
    for (uint64_t step = 0; step < depth_steps(); ++step) {
      const IndexRange depth = piece(step, kPanelDepth, problem_->k);
      decode_rows(*problem_, *operands_, Operand::a, band.batch, band.rows, depth, a);
      add_product(a, folded.panels[step], checksums);
      for (size_t p = 0; p < a.columns(); ++p) {
        for (size_t i = 0; i < a.rows(); ++i) a_squares[i] += a.row(i)[p] * a.row(i)[p];
      }
    }
    for (uint64_t group = 0; group < grid_.across(); ++group) {
      const Tile tile = grid_.at(first_tile + group);
      const Panel d = read_tile(*problem_, *operands_, Operand::d, tile);
      const Panel c = read_tile(*problem_, *operands_, Operand::c, tile);
      const Panel bias = read_tile(*problem_, *operands_, Operand::bias, tile);
      for (size_t i = 0; i < d.rows(); ++i) {
        // The size of a sum of terms with random signs.
        const double usual_sum =
            std::abs(scalars_.alpha) * std::sqrt(a_squares[i] * folded.mean_squares[group]);
        double residual = -scalars_.alpha * checksums.row(i)[group];
        double noise_squares = 0;
        for (size_t j = 0; j < d.columns(); ++j) {
          const double found = d.row(i)[j];
          const double product = found - scalars_.combine(0, c.row(i)[j], bias.row(i)[j]);
          const double noise = output_noise_ * std::abs(found) + sum_noise_ * (usual_sum + std::abs(product));
          const double weight = weights_[tile.columns.first + j];
          residual += weight * product;
          noise_squares += weight * weight * noise * noise;
        }
        const bool is_clear =
            std::isfinite(noise_squares) && std::abs(residual) <= kDeviations * std::sqrt(noise_squares);
        if (!is_clear) is_suspect[first_tile + group] = 1;
      }
    }
  }

  const Problem* problem_;
  const Operands* operands_;
  TileGrid grid_;
  Scalars scalars_;
  std::vector<double> weights_;
  double output_noise_ = 0;  // Both relative.
  double sum_noise_ = 0;
};

}  // namespace

std::vector<uint64_t> suspect_tiles(const Problem& problem, const Operands& operands,
                                    const CheckOptions& options) {
  const Screen screen(problem, operands, options);
  const TileGrid grid(problem);
  std::vector<uint8_t> is_suspect(grid.size());
  // Threads share out whichever there are more of: batches, or the bands of one batch.
  const uint64_t steps = grid.batches() > grid.down() ? (problem.m + problem.n) * problem.k : 0;
  parallel_for(grid.batches(), steps, [&](uint64_t batch) { screen.scan_batch(batch, is_suspect); });

  std::vector<uint64_t> suspects;
  for (uint64_t tile = 0; tile < is_suspect.size(); ++tile) {
    if (is_suspect[tile] != 0) suspects.push_back(tile);
  }
  return suspects;
}

}  // namespace anygemm::host
