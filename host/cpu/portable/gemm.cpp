#include "host/cpu/portable/gemm.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/parallel.h"
#include "host/cpu/portable/block.h"
#include "host/cpu/portable/environment.h"
#include "host/cpu/portable/epilogue.h"
#include "host/cpu/reference/stored.h"

namespace anygemm::host {
namespace {

using portable::Block;
using portable::Blocking;
using portable::BlockMultiplier;

// With portable::kMostBlockSide lanes, a thread's scratch memory stays below 3 MiB.
constexpr uint64_t kMostBlockLines = 384;
// Blocks are not made smaller than this for the threads' sake: packing would outweigh the sums.
constexpr uint64_t kLeastSharedSide = 48;
// Batches are sorted and dealt out this many at a time.
constexpr uint64_t kBatchWindow = 16384;
// Some hundreds of microseconds: well above the cost of starting a thread.
constexpr uint64_t kLeastTermsPerThread = uint64_t{1} << 23;

uint64_t batch_total(const Problem& problem) {
  return saturating_multiply(problem.batch_count[0], problem.batch_count[1]);
}

// Packing or storing an element costs about as much as 16 terms of a sum.
uint64_t threads_for(const Problem& problem, const CpuOptions& options) {
  const uint64_t k = is_used(problem, Operand::a) ? problem.k : 0;
  const uint64_t terms = saturating_multiply(saturating_multiply((problem.m + 16) * (problem.n + 16), k + 16),
                                             std::min(batch_total(problem), kBatchWindow));
  const uint64_t worthwhile = options.splits_finely ? terms : terms / kLeastTermsPerThread;
  return options.thread_count != 0 ? std::clamp<uint64_t>(worthwhile, 1, options.thread_count)
                                   : usable_threads(worthwhile);
}

// The side that leaves fewer lanes idle; if they are close, the one along which D is contiguous.
bool a_should_be_panels(const Problem& problem, uint64_t lanes) {
  if (is_quantized(problem.a.type)) return true;
  const uint64_t with_a = round_up(problem.m, lanes) * problem.n;
  const uint64_t with_b = round_up(problem.n, lanes) * problem.m;
  return view_of(problem, Operand::d).row_stride == 1 ? with_a <= with_b + with_b / 8
                                                      : with_a + with_a / 8 < with_b;
}

// The blocks of some batches. Batches that share their A go together, so that it is dequantized once for
// them.
class Grid {
 public:
  Grid(const Problem& problem, const Operands& operands, IndexRange batches, uint64_t lanes, uint64_t threads,
       uint64_t least_side) {
    blocking_.a_is_panels = a_should_be_panels(problem, lanes);
    lane_total_ = blocking_.a_is_panels ? problem.m : problem.n;
    line_total_ = blocking_.a_is_panels ? problem.n : problem.m;
    const uint64_t largest_team =
        form_teams(problem, operands, batches,
                   blocking_.a_is_panels ? std::max<uint64_t>(kMostBlockLines / problem.n, 1) : 1);

    lane_blocks_ = divide_up(lane_total_, portable::kMostBlockSide);
    line_blocks_ = divide_up(line_total_, kMostBlockLines);
    while (threads > 1 && size() < 4 * threads) {
      const uint64_t lane_side = lane_total_ / lane_blocks_;
      const uint64_t line_side = largest_team > 1 ? 0 : line_total_ / line_blocks_;
      if (std::max(lane_side, line_side) < 2 * least_side) break;
      ++(lane_side >= line_side ? lane_blocks_ : line_blocks_);
    }
    blocking_.most_lanes = static_cast<size_t>(round_up(divide_up(lane_total_, lane_blocks_), lanes));
    block_lines_ =
        std::min(round_up(divide_up(line_total_, line_blocks_), portable::kTileLines), line_total_);
    blocking_.most_lines = static_cast<size_t>(block_lines_ * largest_team);
    lane_blocks_ = divide_up(lane_total_, blocking_.most_lanes);
    line_blocks_ = divide_up(line_total_, block_lines_);
  }

  [[nodiscard]] const Blocking& blocking() const { return blocking_; }
  [[nodiscard]] uint64_t size() const { return (team_starts_.size() - 1) * lane_blocks_ * line_blocks_; }

  [[nodiscard]] Block at(uint64_t index) const {
    const uint64_t first_lane = index % lane_blocks_ * blocking_.most_lanes;
    const uint64_t first_line = index / lane_blocks_ % line_blocks_ * block_lines_;
    const auto team = static_cast<size_t>(index / lane_blocks_ / line_blocks_);
    return {.batches =
                std::span(batches_).subspan(team_starts_[team], team_starts_[team + 1] - team_starts_[team]),
            .lanes = {first_lane, std::min<uint64_t>(blocking_.most_lanes, lane_total_ - first_lane)},
            .lines = {first_line, std::min(block_lines_, line_total_ - first_line)}};
  }

 private:
  // Returns the size of the largest.
  uint64_t form_teams(const Problem& problem, const Operands& operands, IndexRange batches, uint64_t most) {
    std::vector<std::pair<uint64_t, BatchIndex>> by_a;
    for (uint64_t index = batches.first; index < batches.first + batches.count; ++index) {
      const BatchIndex batch{index % problem.batch_count[0], index / problem.batch_count[0]};
      const bool summed = has_sums(problem, operands, batch);
      by_a.emplace_back(summed ? matrix_number(problem, operands, Operand::a, batch) : kSaturated, batch);
    }
    if (most > 1) std::sort(by_a.begin(), by_a.end());
    size_t largest = 1;
    for (size_t i = 0; i < by_a.size(); ++i) {
      if (i == 0 || by_a[i].first != by_a[i - 1].first || i - team_starts_.back() == most)
        team_starts_.push_back(i);
      largest = std::max(largest, i + 1 - team_starts_.back());
      batches_.push_back(by_a[i].second);
    }
    team_starts_.push_back(by_a.size());
    return largest;
  }

  Blocking blocking_;
  uint64_t lane_total_;
  uint64_t line_total_;
  uint64_t lane_blocks_;
  uint64_t line_blocks_;
  uint64_t block_lines_;
  std::vector<BatchIndex> batches_;
  std::vector<size_t> team_starts_;  // In batches_, and then its end.
};

// All memory is taken before a thread starts, and nothing after that throws.
void compute(const Problem& problem, const Operands& operands, const portable::Kernels& kernels,
             const Grid& grid, uint64_t thread_count) {
  std::vector<BlockMultiplier> multipliers;
  while (multipliers.size() < std::min(thread_count, grid.size())) {
    multipliers.emplace_back(problem, operands, kernels, grid.blocking());
  }
  std::atomic<uint64_t> next = 0;
  const auto work = [&](size_t thread) {
    for (uint64_t index = next++; index < grid.size(); index = next++)
      multipliers[thread].compute(grid.at(index));
  };
  run_on_threads(multipliers.size(), [&](size_t thread) { in_ieee_environment([&] { work(thread); }); });
}

}  // namespace

void portable_gemm(const Problem& problem, const Operands& operands, const CpuOptions& options) {
  in_ieee_environment([&] {
    if (problem.a.type == Type::f64)
      throw Error(Failure::unsupported, "f64 has no portable form, and the CPU computes only that");
    validate_plain(problem, operands);
    const portable::Kernels& kernels = portable::kernels_for(options.width);
    if (is_empty(problem)) return;
    const uint64_t threads = threads_for(problem, options);
    const uint64_t least_side = options.splits_finely ? 1 : kLeastSharedSide;
    for (uint64_t first = 0; first < batch_total(problem); first += kBatchWindow) {
      const IndexRange batches{first, std::min(kBatchWindow, batch_total(problem) - first)};
      compute(problem, operands, kernels,
              Grid(problem, operands, batches, kernels.lanes, threads, least_side), threads);
    }
  });
}

}  // namespace anygemm::host
