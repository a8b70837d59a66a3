#include "host/cpu/portable/block.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/cpu/portable/epilogue.h"
#include "host/cpu/portable/panels.h"
#include "host/cpu/reference/stored.h"

namespace anygemm::host::portable {
namespace {

constexpr size_t kCacheLineFloats = 16;

static_assert(kChunkLength * 128 * 128 <= 1U << 24U, "f32 must hold a chunk's sum of i8 products exactly");

}  // namespace

BlockMultiplier::BlockMultiplier(const Problem& problem, const Operands& operands, const Kernels& kernels,
                                 const Blocking& blocking)
    : problem_(&problem),
      operands_(&operands),
      kernels_(&kernels),
      blocking_(blocking),
      totals_stride_((divide_up(blocking.most_lanes, kCacheLineFloats) | 1U) * kCacheLineFloats) {
  const size_t panel_floats = std::min(blocking.most_lanes, Input::kMostStripLines) * kLineLength;
  const size_t line_floats = blocking.most_lines * kLineStride;
  const size_t total_floats = blocking.most_lines * totals_stride_;
  const size_t floats = panel_floats + line_floats + total_floats;
  // NOLINTNEXTLINE(modernize-make-unique): that would clear memory which a small GEMM never touches.
  memory_.reset(new float[floats + kCacheLineFloats]);
  void* start = memory_.get();
  size_t room = (floats + kCacheLineFloats) * sizeof(float);
  panels_ =
      static_cast<float*>(std::align(kCacheLineFloats * sizeof(float), floats * sizeof(float), start, room));
  lines_ = panels_ + panel_floats;
  totals_ = lines_ + line_floats;
  if (problem.a.type == Type::i8) exact_.resize(total_floats);
}

void BlockMultiplier::compute(const Block& block) {
  const bool summed = has_sums(*problem_, *operands_, block.batches[0]);
  if (summed) sum(block);
  const bool a_is_panels = blocking_.a_is_panels;
  BlockSums sums{.rows = a_is_panels ? block.lanes : block.lines,
                 .columns = a_is_panels ? block.lines : block.lanes,
                 .row_stride = a_is_panels ? 1 : totals_stride_,
                 .column_stride = a_is_panels ? totals_stride_ : 1};
  for (size_t member = 0; member < block.batches.size(); ++member) {
    const size_t first = member * block.lines.count * totals_stride_;
    sums.batch = block.batches[member];
    if (summed && exact_.empty()) sums.totals = totals_ + first;
    if (summed && !exact_.empty()) sums.exact = exact_.data() + first;
    store_block(*kernels_, *problem_, *operands_, sums);
  }
}

void BlockMultiplier::sum(const Block& block) {
  const Problem& problem = *problem_;
  const size_t lanes = kernels_->lanes;
  const size_t line_count = block.batches.size() * block.lines.count;
  const size_t total_count = line_count * totals_stride_;
  std::fill_n(totals_, total_count, 0.0F);
  if (!exact_.empty()) std::fill_n(exact_.begin(), total_count, 0);

  const Input panel_input(*kernels_, problem, *operands_, blocking_.a_is_panels ? Operand::a : Operand::b,
                          block.batches[0]);
  const size_t strip_lines = panel_input.strip_lines();
  for (uint64_t first = 0; first < problem.k; first += kChunkLength) {
    const IndexRange k_range{first, std::min<uint64_t>(kChunkLength, problem.k - first)};
    for (size_t member = 0; member < block.batches.size(); ++member) {
      Input(*kernels_, problem, *operands_, blocking_.a_is_panels ? Operand::b : Operand::a,
            block.batches[member])
          .pack_lines(block.lines, k_range, lines_ + member * block.lines.count * kLineStride);
    }
    for (size_t done = 0; done < block.lanes.count; done += strip_lines) {
      const IndexRange strip{block.lanes.first + done,
                             std::min<uint64_t>(strip_lines, block.lanes.count - done)};
      panel_input.pack_panels(strip, k_range, panels_);
      for (size_t lane = 0; lane < strip.count; lane += lanes) {
        kernels_->add_chunk({.step_kind = step_kind_of(problem),
                             .k = static_cast<size_t>(k_range.count),
                             .panel = panels_ + lane * kLineLength,
                             .lines = lines_,
                             .line_count = line_count,
                             .totals = totals_ + done + lane,
                             .totals_stride = totals_stride_});
      }
    }
    if (exact_.empty()) continue;
    for (size_t i = 0; i < total_count; ++i) {
      exact_[i] += static_cast<uint32_t>(static_cast<int32_t>(totals_[i]));
      totals_[i] = 0;
    }
  }
}

}  // namespace anygemm::host::portable
