#include "host/cpu/reference/check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <locale>
#include <numeric>
#include <optional>
#include <span>
#include <sstream>
#include <tuple>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/random.h"
#include "host/cpu/reference/screen.h"
#include "host/cpu/reference/stored.h"
#include "host/cpu/reference/tile.h"
#include "host/cpu/reference/tolerance.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostMultiplicationsInFull = uint64_t{1} << 30;
constexpr uint64_t kSampledTiles = 8;
constexpr size_t kTilesPerRound = 128;

struct Tally {
  uint64_t compared = 0;
  uint64_t failures = 0;
  CheckedElement worst;
  double error_squares = 0;
  double expected_squares = 0;
  bool has_non_zero = false;
  std::optional<CheckedElement> plainly_non_zero;  // The first element that should be.

  void add(const Tally& other) {
    if (compared == 0 || std::tuple(other.failures != 0, other.worst.share_of_bound) >
                             std::tuple(failures != 0, worst.share_of_bound)) {
      worst = other.worst;
    }
    has_non_zero = has_non_zero || other.has_non_zero;
    if (!plainly_non_zero) plainly_non_zero = other.plainly_non_zero;
    compared += other.compared;
    failures += other.failures;
    error_squares += other.error_squares;
    expected_squares += other.expected_squares;
  }
};

Tally tally_of(const Judgement& judgement, double found) {
  Tally tally;
  tally.compared = 1;
  tally.failures = judgement.right ? 0 : 1;
  tally.worst.found = found;
  tally.worst.expected = judgement.expected;
  tally.worst.bound = judgement.bound;
  const double error = std::abs(found - judgement.expected);
  if (std::isfinite(error)) {
    tally.worst.share_of_bound = error == 0 ? 0 : error / judgement.bound;
    tally.error_squares = error * error;
    tally.expected_squares = judgement.expected * judgement.expected;
  } else if (!judgement.right) {
    tally.worst.share_of_bound = std::numeric_limits<double>::infinity();
  }
  return tally;
}

// The bound is a worst case, and at a long k it includes zero. But a sum that cancels no more than random
// terms do is never rounded away to nothing, unless the epilogue does that.
bool is_plainly_non_zero(const Problem& problem, const ElementTerms& terms, double expected) {
  const double usual_sum = terms.magnitude / std::sqrt(static_cast<double>(problem.k));
  const double least = format_of(Type::f32).least_normal() / format_of(Type::f32).epsilon();
  return std::abs(terms.sum) > std::max(usual_sum / 4, least) && std::isfinite(expected) &&
         std::abs(expected) > std::max(std::abs(problem.alpha * terms.sum) / 2, least) &&
         round_to(problem.d.type, expected / 2) != 0;
}

Tally compare_tile(const Problem& problem, const Operands& operands, const CheckOptions& options,
                   const Tile& tile) {
  const Tolerance tolerance(problem, options.exact_sums);
  const Magnitudes gathered = options.exact_sums ? Magnitudes::gather_exact : Magnitudes::gather;
  const TileSums sums =
      sum_tile(problem, operands, tile, tolerance.sums_are_exact() ? Magnitudes::skip : gathered);
  const Panel c = read_tile(problem, operands, Operand::c, tile);
  const Panel bias = read_tile(problem, operands, Operand::bias, tile);
  const Panel d = read_tile(problem, operands, Operand::d, tile);
  Tally total;
  for (size_t i = 0; i < d.rows(); ++i) {
    for (size_t j = 0; j < d.columns(); ++j) {
      const ElementTerms terms{.sum = sums.sums.row(i)[j],
                               .magnitude = sums.magnitudes.row(i)[j],
                               .a_magnitude = sums.a_magnitudes[i],
                               .b_magnitude = sums.b_magnitudes[j],
                               .a_floor = sums.a_floors[i],
                               .b_floor = sums.b_floors[j],
                               .weight_error = sums.weight_errors.row(i)[j],
                               .a_scale = sums.a_scales[i],
                               .b_scale = sums.b_scales[j],
                               .c = c.row(i)[j],
                               .bias = bias.row(i)[j]};
      Tally tally = tally_of(tolerance.judge(terms, d.row(i)[j]), d.row(i)[j]);
      tally.worst.batch = tile.batch;
      tally.worst.row = tile.rows.first + i;
      tally.worst.column = tile.columns.first + j;
      tally.has_non_zero = tally.worst.found != 0;
      if (!tally.has_non_zero && is_plainly_non_zero(problem, terms, tally.worst.expected))
        tally.plainly_non_zero = tally.worst;
      total.add(tally);
    }
  }
  return total;
}

bool should_screen(const Problem& problem, Coverage coverage, uint64_t elements) {
  if (problem.activation != Activation::none || elements == 0) return false;
  // The full check reads A anew for each batch; the screen reads it once for all that share it.
  constexpr uint64_t kMultiplicationsPerRead = 16;
  const uint64_t batches = elements / problem.m / problem.n;
  const uint64_t work =
      batches > 1 ? std::max(elements, batches * problem.m * kMultiplicationsPerRead) : elements;
  return coverage == Coverage::screened ||
         (coverage == Coverage::automatic &&
          saturating_multiply(work, problem.k) > kMostMultiplicationsInFull);
}

// The suspects, the two corners, and a few more.
std::vector<uint64_t> screened_tiles(const Problem& problem, const Operands& operands,
                                     const CheckOptions& options) {
  const uint64_t tile_count = TileGrid(problem).size();
  std::vector<uint64_t> tiles = suspect_tiles(problem, operands, options);
  tiles.insert(tiles.end(), {0, tile_count - 1});
  Random random(options.seed, 1);
  // Narrow tiles need to be many, for a steady RMS error.
  const uint64_t sampled = problem.n < kTileSide / 8 ? 8 * kSampledTiles : kSampledTiles;
  for (uint64_t i = 2; i < sampled; ++i) tiles.push_back(random.below(tile_count));
  std::ranges::sort(tiles);
  tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
  return tiles;
}

}  // namespace

CheckResult check_gemm(const Problem& problem, const Operands& operands, const CheckOptions& options) {
  validate_plain(problem, operands);
  if (is_used(problem, Operand::c) && operands[Operand::c].address == operands[Operand::d].address) {
    throw Error(Failure::invalid_argument, "c is also the result d; the check needs c as it was before");
  }
  const TileGrid grid(problem);
  const uint64_t elements = problem.m * problem.n * grid.batches();
  const bool screened = should_screen(problem, options.coverage, elements);
  std::vector<uint64_t> tiles;
  if (screened) {
    tiles = screened_tiles(problem, operands, options);
  } else {
    tiles.resize(grid.size());
    std::iota(tiles.begin(), tiles.end(), 0);
  }

  // A screened check stops at the first round with a failure, or a wholly wrong result would cost as much as
  // the full check. Tallies are added in order, so that the report does not depend on the threads.
  Tally total;
  for (size_t first = 0; first < tiles.size() && (!screened || total.failures == 0);
       first += kTilesPerRound) {
    std::vector<Tally> tallies(std::min(kTilesPerRound, tiles.size() - first));
    parallel_for(tallies.size(), grid.operations_per_tile(), [&](uint64_t index) {
      tallies[index] = compare_tile(problem, operands, options, grid.at(tiles[first + index]));
    });
    for (const Tally& tally : tallies) total.add(tally);
  }
  if (total.failures == 0 && !total.has_non_zero && total.plainly_non_zero) {
    total.failures = 1;
    total.worst = *total.plainly_non_zero;
    total.worst.bound = std::abs(total.worst.expected) / 2;
    total.worst.share_of_bound = 2;
  }
  return {.elements = elements,
          .compared = total.compared,
          .failures = total.failures,
          .worst = total.worst,
          .relative_rms_error =
              total.error_squares == 0 ? 0 : std::sqrt(total.error_squares / total.expected_squares)};
}

std::string describe(const CheckResult& result) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(2);
  const CheckedElement& worst = result.worst;
  if (result.passed()) {
    text << "passed: " << result.compared;
    if (result.compared < result.elements) text << " of " << result.elements;
    text << " elements compared; relative RMS error " << result.relative_rms_error << ", worst element at "
         << worst.share_of_bound << " of its bound";
    return text.str();
  }
  text << "FAILED: " << result.failures << " of " << result.compared
       << " elements compared are wrong; relative RMS error " << result.relative_rms_error << "; row "
       << worst.row << ", column " << worst.column << " of batch (" << worst.batch[0] << ", "
       << worst.batch[1] << ") should be within " << worst.bound;
  text.precision(std::numeric_limits<double>::max_digits10);
  text << " of " << worst.expected << " and is " << worst.found;
  return text.str();
}

}  // namespace anygemm::host
