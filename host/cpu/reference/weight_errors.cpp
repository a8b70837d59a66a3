#include "host/cpu/reference/weight_errors.h"

#include <algorithm>
#include <cmath>

#include "host/cpu/reference/tolerance.h"

namespace anygemm::host {
namespace {

constexpr double kF32Spacing = 0x1p-23;
constexpr double kF32LeastNormal = 0x1p-126;
constexpr double kF16Spacing = 0x1p-10;
constexpr double kBf16Spacing = 0x1p-7;

// The scale, its reciprocal and a product with it: two divisions of 2.5 ulps each, and one rounding.
constexpr double kByteScaleError = 6 * kF32Spacing;
// A sub-block with a smaller scale may become zeros, as the reciprocal nears the end of f32's range.
constexpr double kLeastByteScale = 0x1p-119;

double f16_error(double size) { return kF16Spacing * size; }

// Whether a scale may be finer than f16's subnormals.
bool has_fine_scales(const Problem& problem) {
  const std::optional<BlockFactor>& factor = weight_format(problem.a.type).scale_factor;
  if (!factor) return is_fp8(problem.a.type) || problem.groups.scale_type != Type::f16;
  return factor->form == BlockFactor::Form::exponent || has_codebook(problem.a.type);
}

// A bound on the values that matrix units get.
double most_value(Type type) {
  if (is_fp8(type)) return type == Type::fp8_e4m3 ? 2 : 256;
  if (has_small_values(type)) return 1;
  const Decoding decoding = info(type).decoding;
  const bool is_looked_up = decoding == Decoding::table || has_codebook(type);
  return is_looked_up ? 128 : std::max(2U, 1U << (info(type).octet_bits / 8 - 1));
}

}  // namespace

bool may_round_b_to_bytes(const Problem& problem) {
  return usable_narrowing(problem).int8 && is_quantized(problem.a.type);
}

WeightErrors::WeightErrors(const Problem& problem, bool exact)
    : relative_(exact ? 0 : kF32Spacing + (problem.narrowing.bf16 ? kBf16Spacing : 0)),
      centre_(centre_of(problem.a.type)),
      most_value_(most_value(problem.a.type)),
      amax_factor_(has_small_values(problem.a.type) ? most_value_ : 512),
      unit_(has_small_values(problem.a.type) ? 256 : 1),
      has_fine_scales_(has_fine_scales(problem)),
      in_f16_(problem.narrowing.f16 && !exact),
      in_parts_(may_round_b_to_bytes(problem) || problem.narrowing.f16) {}

void WeightErrors::bound(const SubBlock& sub_block, double* errors, double* sizes) const {
  constexpr size_t kHalf = kSubBlockLength / 2;
  for (size_t first = 0; first < kSubBlockLength; first += kHalf) {
    const double scale = std::abs(sub_block.scale(first));
    const double centred_offset = std::abs(sub_block.offset(first) + centre_ * sub_block.scale(first));
    const double relative = scale < kF32LeastNormal ? 1 : relative_;
    const double scale_error = f16_error(scale);
    const double offset_error = f16_error(centred_offset);
    for (size_t i = first; i < first + kHalf; ++i) {
      const double weight = std::abs(sub_block.weight(i));
      const double centred = std::abs(sub_block.values[i] - centre_);
      errors[i] = relative * weight;
      sizes[i] = weight;
      if (in_f16_) {
        double error = centred * scale_error + offset_error;
        if (centred_offset != 0) error += f16_error(centred * (scale + scale_error));
        errors[i] = std::max(errors[i], error + f16_error(weight + error));
      }
      if (in_parts_) {
        sizes[i] = std::max(scale * std::abs(sub_block.values[i]) + std::abs(sub_block.offset(i)),
                            scale * centred + centred_offset);
      }
    }
  }
}

// The amax and its limits are those of shaders/formats/dequantize/to_f16.glsl.
double WeightErrors::floor(const SubBlock& sub_block) const {
  constexpr double kMostAmax = 65504;
  double amax = 0;
  for (size_t half = 0; half < 2; ++half) {
    const double scale = unit_ * std::abs(sub_block.scales.at(half));
    amax =
        std::max({amax, amax_factor_ * scale, 2 * (std::abs(sub_block.offsets.at(half)) + centre_ * scale)});
  }
  if (!in_f16_ || (!has_fine_scales_ && amax <= kMostAmax)) return 0;
  // The scale's error counts once for each unit of the value; then the offset's, the product's and the sum's.
  return (most_value_ + 3) * f16_floor(amax, std::max(amax_factor_ * 0x1p-14, 0x1p-8));
}

// The error is that of this very element, not half a step: near a tie, both neighbours are as far away.
Panel byte_rounding_errors(const Panel& b) {
  Panel errors(b.rows(), b.columns());
  for (size_t first = 0; first < b.rows(); first += kSubBlockLength) {
    for (size_t j = 0; j < b.columns(); ++j) {
      double largest = 0;
      for (size_t p = first; p < first + kSubBlockLength; ++p)
        largest = std::max(largest, std::abs(b.row(p)[j]));
      const double spacing = largest / 127;
      for (size_t p = first; p < first + kSubBlockLength; ++p) {
        const double value = b.row(p)[j];
        errors.row(p)[j] = spacing < kLeastByteScale
                               ? std::abs(value)
                               : std::abs(value - spacing * std::rint(value / spacing)) +
                                     3 * kByteScaleError * std::abs(value);
      }
    }
  }
  return errors;
}

double usual_weight_error(const Problem& problem) {
  // Of 32 normal values the largest is about 2.4 deviations, and rounding errs by a step over sqrt(12).
  constexpr double kUsualByteError = 2.4 / 127 / 3.46;
  return std::max({kF32Spacing, problem.narrowing.f16 ? kF16Spacing : 0,
                   problem.narrowing.bf16 ? kBf16Spacing / 2 : 0,
                   may_round_b_to_bytes(problem) ? kUsualByteError : 0});
}

}  // namespace anygemm::host
