#include "host/cpu/reference/screen.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/epilogue.h"
#include "host/cpu/reference/random.h"
#include "host/cpu/reference/stored.h"
#include "host/cpu/reference/tile.h"
#include "host/cpu/reference/tolerance.h"
#include "host/cpu/reference/weight_errors.h"

namespace anygemm::host {
namespace {

// The weights' signs are independent of the errors, so by Hoeffding's inequality a checksum strays past this
// many times the root sum of squares of its terms' errors with a probability under 3e-8.
constexpr double kDeviations = 6;

// Batches that share an A and a checksum. Together they are one tile wide at most, unless there is only one.
using BatchSet = std::vector<uint64_t>;

std::vector<BatchSet> batch_sets_of(const Problem& problem, const Operands& operands, const TileGrid& grid) {
  std::vector<std::pair<uint64_t, uint64_t>> batches_by_a;
  for (uint64_t batch = 0; batch < grid.batches(); ++batch) {
    const BatchIndex index = grid.at(batch * grid.down() * grid.across()).batch;
    const bool reads_a = has_sums(problem, operands, index);
    batches_by_a.emplace_back(reads_a ? matrix_number(problem, operands, Operand::a, index) : kSaturated,
                              batch);
  }
  std::ranges::sort(batches_by_a);
  std::vector<BatchSet> batch_sets;
  for (size_t i = 0; i < batches_by_a.size(); ++i) {
    if (i == 0 || batches_by_a[i].first != batches_by_a[i - 1].first ||
        (batch_sets.back().size() + 1) * problem.n > kTileSide) {
      batch_sets.emplace_back();
    }
    batch_sets.back().push_back(batches_by_a[i].second);
  }
  return batch_sets;
}

// op(B) * w summed over a set of batches, with a column for each column of tiles.
struct FoldedB {
  std::vector<Panel> panels;         // One for each kPanelK rows; none if the batches do not read A and B.
  std::vector<double> mean_squares;  // Of B's scaled elements, for each column of tiles.
};

// Of one row of a tile, or of the tiles side by side in a set of batches.
struct Checksum {
  double usual_sum = 0;  // The size of a sum of terms with random signs.
  double residual = 0;
  double noise_squares = 0;
};

class Screen {
 public:
  Screen(const Problem& problem, const Operands& operands, const CheckOptions& options)
      : problem_(&problem), operands_(&operands), grid_(problem), scalars_(scalars_of(problem)) {
    // Unequal sizes keep equal errors from cancelling.
    Random random(options.seed);
    weights_.resize(std::max(problem.n, kTileSide));
    for (double& weight : weights_) weight = (random.one_in(2) ? -1 : 1) * (1 + random.uniform()) / 2;

    // The checksum of an exact GEMM still rounds, in f64.
    const double epsilon = scalars_.wraps ? 0x1p-44 : format_of(sum_type(problem)).epsilon();
    output_noise_ = is_float(problem.d.type) ? format_of(problem.d.type).epsilon() / 2 : 0;
    least_noise_ = problem.d.type == Type::i8 ? 0.5 : 0;
    sum_noise_ = epsilon;
    if (problem.a.type == Type::i8 || (options.exact_sums && !may_round_b_to_bytes(problem))) return;
    // Rounding grows with the root of k. Truncation grows with k: an H100's matrix units lose k / 100
    // spacings. Narrowing errors are independent from term to term.
    const auto k = static_cast<double>(problem.k);
    sum_noise_ += (std::sqrt(k) / 2 + k / 64) * epsilon + input_error(problem, problem.a.type).relative / 2 +
                  input_error(problem, problem.b.type).relative / 2;
    if (is_quantized(problem.a.type)) sum_noise_ += usual_weight_error(problem);
  }

  // Sets the flag of each suspect tile of these batches.
  void scan(const BatchSet& batch_set, std::vector<uint8_t>& is_suspect) const {
    const FoldedB folded = fold_b(batch_set);
    parallel_for(grid_.down(), kTileSide * (problem_->k + problem_->n),
                 [&](uint64_t band) { scan_band(batch_set, band, folded, is_suspect); });
  }

 private:
  // A band is one row of tiles, and a strip one column.
  [[nodiscard]] uint64_t tile_number(uint64_t batch, uint64_t band, uint64_t strip) const {
    return (batch * grid_.down() + band) * grid_.across() + strip;
  }

  [[nodiscard]] const double* weights_of(size_t member, const Tile& tile) const {
    return &weights_[member * problem_->n + tile.columns.first];
  }

  [[nodiscard]] FoldedB fold_b(const BatchSet& batch_set) const {
    FoldedB folded{.panels = {}, .mean_squares = std::vector<double>(grid_.across())};
    if (!has_sums(*problem_, *operands_, grid_.at(tile_number(batch_set[0], 0, 0)).batch)) return folded;
    for (uint64_t step = 0; step < divide_up(problem_->k, kPanelK); ++step) {
      folded.panels.emplace_back(piece(step, kPanelK, problem_->k).count, grid_.across());
    }
    parallel_for(grid_.across(), kTileSide * problem_->k, [&](uint64_t strip) {
      for (size_t member = 0; member < batch_set.size(); ++member)
        fold_strip(batch_set, member, strip, folded);
    });
    return folded;
  }

  void fold_strip(const BatchSet& batch_set, size_t member, uint64_t strip, FoldedB& folded) const {
    const Tile tile = grid_.at(tile_number(batch_set[member], 0, strip));
    const double* weights = weights_of(member, tile);
    const std::vector<double> scales =
        read_scales(*problem_, *operands_, Operand::b, tile.batch, tile.columns);
    Panel b;
    double squares = 0;
    for (uint64_t step = 0; step < folded.panels.size(); ++step) {
      const IndexRange k_range = piece(step, kPanelK, problem_->k);
      read_panel(*problem_, *operands_, Operand::b, tile.batch, k_range, tile.columns, b);
      for (size_t p = 0; p < b.rows(); ++p) {
        double sum = 0;
        for (size_t j = 0; j < b.columns(); ++j) {
          const double value = b.row(p)[j] * scales[j];
          sum += value * weights[j];
          squares += value * value;
        }
        folded.panels[step].row(p)[strip] += sum;
      }
    }
    folded.mean_squares[strip] +=
        squares / static_cast<double>(problem_->k * tile.columns.count * batch_set.size());
  }

  void scan_band(const BatchSet& batch_set, uint64_t band, const FoldedB& folded,
                 std::vector<uint8_t>& is_suspect) const {
    const Tile first = grid_.at(tile_number(batch_set[0], band, 0));
    Panel expected(first.rows.count, grid_.across());
    std::vector<double> a_squares(first.rows.count);
    Panel a;
    for (uint64_t step = 0; step < folded.panels.size(); ++step) {
      const IndexRange k_range = piece(step, kPanelK, problem_->k);
      read_panel(*problem_, *operands_, Operand::a, first.batch, first.rows, k_range, a);
      multiply_add(a, folded.panels[step], expected);
      for (size_t p = 0; p < a.columns(); ++p) {
        for (size_t i = 0; i < a.rows(); ++i) a_squares[i] += a.row(i)[p] * a.row(i)[p];
      }
    }
    const std::vector<double> scales =
        read_scales(*problem_, *operands_, Operand::a, first.batch, first.rows);
    std::vector<Checksum> rows(first.rows.count);
    for (uint64_t strip = 0; strip < grid_.across(); ++strip) {
      for (size_t i = 0; i < rows.size(); ++i) {
        const double factor = scalars_.alpha * scales[i];
        rows[i] = {.usual_sum = std::abs(factor) * std::sqrt(a_squares[i] * folded.mean_squares[strip]),
                   .residual = -factor * expected.row(i)[strip]};
      }
      for (size_t member = 0; member < batch_set.size(); ++member) {
        add_results(member, grid_.at(tile_number(batch_set[member], band, strip)), rows);
      }
      const bool is_clear = std::ranges::all_of(rows, [](const Checksum& row) {
        return std::isfinite(row.noise_squares) &&
               std::abs(row.residual) <= kDeviations * std::sqrt(row.noise_squares);
      });
      for (const uint64_t batch : batch_set) is_suspect[tile_number(batch, band, strip)] = is_clear ? 0 : 1;
    }
  }

  void add_results(size_t member, const Tile& tile, std::span<Checksum> rows) const {
    const double* weights = weights_of(member, tile);
    const Panel d = read_tile(*problem_, *operands_, Operand::d, tile);
    const Panel c = read_tile(*problem_, *operands_, Operand::c, tile);
    const Panel bias = read_tile(*problem_, *operands_, Operand::bias, tile);
    for (size_t i = 0; i < d.rows(); ++i) {
      Checksum row = rows[i];
      for (size_t j = 0; j < d.columns(); ++j) {
        const double found = d.row(i)[j];
        const double product = found - scalars_.combine(0, c.row(i)[j], bias.row(i)[j]);
        const double noise =
            least_noise_ + output_noise_ * std::abs(found) + sum_noise_ * (row.usual_sum + std::abs(product));
        row.residual += weights[j] * product;
        row.noise_squares += weights[j] * weights[j] * noise * noise;
      }
      rows[i] = row;
    }
  }

  const Problem* problem_;
  const Operands* operands_;
  TileGrid grid_;
  Scalars scalars_;
  std::vector<double> weights_;
  double output_noise_ = 0;  // Both relative.
  double sum_noise_ = 0;
  double least_noise_ = 0;
};

}  // namespace

std::vector<uint64_t> suspect_tiles(const Problem& problem, const Operands& operands,
                                    const CheckOptions& options) {
  const Screen screen(problem, operands, options);
  const TileGrid grid(problem);
  const std::vector<BatchSet> batch_sets = batch_sets_of(problem, operands, grid);
  std::vector<uint8_t> is_suspect(grid.size());
  // Threads share out whichever there are more of: sets of batches, or the bands of one set.
  const uint64_t operations = batch_sets.size() > grid.down() ? (problem.m + problem.n) * problem.k : 0;
  parallel_for(batch_sets.size(), operations,
               [&](uint64_t index) { screen.scan(batch_sets[index], is_suspect); });

  std::vector<uint64_t> suspects;
  for (uint64_t tile = 0; tile < is_suspect.size(); ++tile) {
    if (is_suspect[tile] != 0) suspects.push_back(tile);
  }
  return suspects;
}

}  // namespace anygemm::host
