// Bounds the errors of a GEMM with quantized A before it sums. The caller allows narrowings and a plan picks
// one, so each bound is the greatest over those allowed.
//
//   Always  A weight is rounded once to f32. A scale below f32's least normal number may be flushed.
//   f16     A weight is fma(value - centre, f16(scale), f16(offset + centre * scale)) in f16. Each rounding
//           may truncate, and Vulkan lets an fma round its product too. Subnormal results are exact if the
//           scales come from f16 factors, unless the row has been scaled down. A GEMV
//           kernel rounds no weight, and sums in two parts as for int8.
//   bf16    The f32 weight may be truncated to bf16.
//   int8    Each 32 of B along k are rounded to the nearest multiple of max|b| / 127. A sub-block contributes
//           scale * (values . b) + offset * sum(b) in f32, so sums round at the size of those two parts,
//           which may cancel.
#pragma once

#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

bool may_round_b_to_bytes(const Problem& problem);

class WeightErrors {
 public:
  // With `exact`, no narrowing rounds a weight.
  WeightErrors(const Problem& problem, bool exact);

  // For each weight of the sub-block: its greatest error, and the size at which its terms are summed.
  void bound(const SubBlock& sub_block, double* errors, double* sizes) const;
  // What f16's subnormals may take besides from any weight of the row, on account of this sub-block's size.
  [[nodiscard]] double floor(const SubBlock& sub_block) const;

 private:
  double relative_;
  double centre_;
  double most_value_;
  double amax_factor_;
  double unit_;
  bool has_fine_scales_;
  bool in_f16_;
  bool in_parts_;
};

// The greatest error of each element of a block of B, whose rows are whole sub-blocks, once it is quantized
// to int8.
Panel byte_rounding_errors(const Panel& b);

// The usual error of one term of a sum, over the usual size of a term. No bound: see screen.h.
double usual_weight_error(const Problem& problem);

}  // namespace anygemm::host
