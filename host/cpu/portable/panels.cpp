#include "host/cpu/portable/panels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/stored.h"

namespace anygemm::host::portable {
namespace {

static_assert(kStepLength == kSubBlockLength && kChunkLength % 256 == 0, "a chunk holds whole blocks");

void round_to_8_bits(float* line, size_t step) {
  constexpr auto kOneIn127 = std::bit_cast<float>(0x3c010204U);
  constexpr int32_t kInfinityBits = 0x7f800000;
  float* x = line + step * kStepLength;
  int32_t amax_bits = 0;
  for (size_t i = 0; i < kStepLength; ++i) {
    amax_bits = std::max(amax_bits, std::bit_cast<int32_t>(x[i]) & 0x7fffffff);
  }
  const auto amax = std::bit_cast<float>(amax_bits);
  std::array<int32_t, 2> sums{};
  if (amax_bits == 0 || amax_bits >= kInfinityBits) {
    std::fill_n(x, kStepLength, 0.0F);
  } else {
    for (size_t i = 0; i < kStepLength; ++i) {
      const double quotient = 127.0 * x[i] / amax;
      const auto q = static_cast<int32_t>(quotient + std::copysign(0.5, quotient));
      x[i] = static_cast<float>(q);
      sums[i / (kStepLength / 2)] += q;
    }
  }
  line[kFirstFactors + step] =
      amax_bits >= kInfinityBits ? std::numeric_limits<float>::quiet_NaN() : amax * kOneIn127;
  line[kSecondFactors + step] = static_cast<float>(sums[0] + sums[1]);
  for (size_t half = 0; half < 2; ++half)
    line[kHalfTerms + 2 * step + half] = static_cast<float>(sums.at(half));
}

}  // namespace

StepKind step_kind_of(const Problem& problem) {
  const TypeInfo& a = info(problem.a.type);
  if (!is_quantized(a.type) || !usable_narrowing(problem).int8) return StepKind::element;
  const bool has_offset = has_offsets(a.type, problem.groups);
  if (a.scale_length < kStepLength) return has_offset ? StepKind::halved_offset_dot : StepKind::halved_dot;
  return has_offset ? StepKind::offset_dot : StepKind::scaled_dot;
}

Input::Input(const Kernels& kernels, const Problem& problem, const Operands& operands, Operand operand,
             BatchIndex batch)
    : kernels_(kernels),
      type_(operand == Operand::a ? problem.a.type : problem.b.type),
      step_kind_(step_kind_of(problem)),
      first_(element_at(problem, operands, operand, batch, 0, 0)),
      groups_(problem.groups),
      groups_per_row_(group_count(problem)) {
  const MatrixView view = view_of(problem, operand);
  line_stride_ = operand == Operand::a ? view.row_stride : view.column_stride;
  k_stride_ = operand == Operand::a ? view.column_stride : view.row_stride;
  if (is_quantized(type_)) format_ = &weight_format(type_);
  if (!is_groupwise(type_)) return;
  const uint64_t first_group =
      matrix_number(problem, operands, operand, batch) * groups_.array_rows(problem.m) * groups_per_row_;
  scales_ = bytes_at(operands[Operand::a_scales], first_group * element_bytes(groups_.scale_type));
  if (groups_.has_zeros) zeros_ = bytes_at(operands[Operand::a_zeros], first_group);
}

Runs Input::runs(IndexRange lines, IndexRange k_range) const {
  const std::byte* corner =
      first_ + (lines.first * line_stride_ + k_range.first * k_stride_) * element_bytes(type_);
  const auto line_count = static_cast<size_t>(lines.count);
  const auto length = static_cast<size_t>(k_range.count);
  return k_stride_ == 1 ? Runs{type_, corner, length, line_count, line_stride_}
                        : Runs{type_, corner, line_count, length, k_stride_};
}

void Input::pack_lines(IndexRange lines, IndexRange k_range, float* out) const {
  (k_stride_ == 1 ? widen : widen_transposed)(kernels_, runs(lines, k_range), out, kLineStride);
  if (step_kind_ == StepKind::element) return;
  for (size_t line = 0; line < lines.count; ++line) {
    for (size_t step = 0; step < k_range.count / kStepLength; ++step) {
      round_to_8_bits(out + line * kLineStride, step);
    }
  }
}

void Input::pack_panels(IndexRange lines, IndexRange k_range, float* out) const {
  const size_t lanes = kernels_.lanes;
  if (lines.count % lanes != 0) {
    std::fill_n(out + lines.count / lanes * lanes * kLineLength,
                (step_kind_ == StepKind::element ? k_range.count : kLineLength) * lanes, 0.0F);
  }
  // Where lines lie side by side, a band of K crosses all panels while its pages are still in the cache.
  const uint64_t band = k_stride_ == 1 ? k_range.count : 8;
  for (uint64_t done = 0; done < k_range.count; done += band) {
    const IndexRange part{k_range.first + done, std::min(band, k_range.count - done)};
    for (uint64_t line = 0; line < lines.count; line += lanes) {
      const IndexRange own{lines.first + line, std::min<uint64_t>(lanes, lines.count - line)};
      float* panel = out + line * kLineLength + done * lanes;
      if (format_ != nullptr) {
        pack_weights(own, part, panel);
      } else {
        (k_stride_ == 1 ? widen_transposed : widen)(kernels_, runs(own, part), panel, lanes);
      }
    }
  }
}

void Input::pack_weights(IndexRange rows, IndexRange k_range, float* panel) const {
  const size_t lanes = kernels_.lanes;
  constexpr size_t kStaged = 8;
  std::array<float, kStaged * kLineStride> staged;
  for (size_t row = 0; row < rows.count; row += kStaged) {
    const auto count = static_cast<size_t>(std::min<uint64_t>(kStaged, rows.count - row));
    for (size_t i = 0; i < count; ++i)
      dequantize_weights(rows.first + row + i, k_range, &staged[i * kLineStride]);
    const auto interleave = [&](size_t first, size_t length) {
      widen_transposed(kernels_, runs_of_floats(&staged[first], length, count, kLineStride),
                       panel + first * lanes + row, lanes);
    };
    interleave(0, k_range.count);
    if (step_kind_ == StepKind::element) continue;
    interleave(kFirstFactors, k_range.count / kStepLength);
    interleave(kSecondFactors, k_range.count / kStepLength);
    if (step_kind_ == StepKind::halved_offset_dot) interleave(kHalfTerms, 2 * k_range.count / kStepLength);
  }
}

void Input::dequantize_weights(uint64_t row, IndexRange k_range, float* line) const {
  constexpr size_t kHalf = kSubBlockLength / 2;
  const TypeInfo& type = info(type_);
  const int centre = is_groupwise(type_) ? centre_of(type_) : 0;
  const auto* block =
      reinterpret_cast<const uint8_t*>(first_ + bytes_of(type_, row * line_stride_ + k_range.first));
  size_t place = 0;
  for (size_t step = 0; step < k_range.count / kStepLength; ++step) {
    const SubBlock sub_block = format_->dequantize(block, place);
    if (++place * kSubBlockLength == type.length) {
      place = 0;
      block += type.bytes;
    }
    // Every format's factors are exact in f32.
    std::array scales{static_cast<float>(sub_block.scales[0]), static_cast<float>(sub_block.scales[1])};
    std::array offsets{static_cast<float>(sub_block.offsets[0]), static_cast<float>(sub_block.offsets[1])};
    if (scales_ != nullptr) {
      const uint64_t column = k_range.first + step * kStepLength;
      const uint64_t group =
          groups_.array_row(row) * groups_per_row_ + (groups_.size == 0 ? 0 : column / groups_.size);
      scales.fill(static_cast<float>(
          load_element(groups_.scale_type, scales_ + group * element_bytes(groups_.scale_type))));
      if (zeros_ != nullptr)
        offsets.fill(scales[0] * static_cast<float>(centre - std::to_integer<int>(zeros_[group])));
    }
    if (step_kind_ != StepKind::element) {
      line[kFirstFactors + step] = scales[0];
      line[kSecondFactors + step] = step_kind_ == StepKind::offset_dot ? offsets[0] : scales[1];
      std::ranges::copy(offsets, line + kHalfTerms + 2 * step);
      scales = {1, 1};
      offsets = {0, 0};
    }
    // An offset of zero changes at most the sign of a zero, which no result keeps.
    float* weights = line + step * kStepLength;
    for (size_t half = 0; half < 2; ++half) {
      for (size_t i = half * kHalf; i < (half + 1) * kHalf; ++i) {
        weights[i] = scales[half] * (sub_block.values[i] - static_cast<float>(centre)) + offsets[half];
      }
    }
  }
}

}  // namespace anygemm::host::portable
