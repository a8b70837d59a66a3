// How far a right result may lie from the reference. Nothing here is fitted to a device: each term follows
// from what Vulkan allows. With e the spacing of the sum type at 1 and t its least normal number:
//
//   An input     is off by at most r|x| + s. Narrowing may truncate, so r is the narrow type's whole spacing
//                at 1. In f16, s is f16_floor() of the row's largest magnitude. An input below t may be
//                flushed.
//   A weight     of a quantized format, and B in 8 bits: see weight_errors.h.
//   A sum        Any operation may give either neighbour of its result: an error of e, not e / 2. A matrix
//                unit may truncate each term of a group of four or more, and then the group's sum. In any
//                order that is at most 5k / 4 + 2 errors of e * sum|a||b|, compounded, and 2k flushes.
//                Sums of i8 products are exact.
//   The epilogue Each of its three terms passes at most three roundings, and a scaled i8 sum three more.
//                With an i32 D it is exact.
//   GELU, SiLU   scale the error by their greatest slope, and add that of exp, division and erfc.
//   The output   is rounded to nearest even, and an i8 saturated. That is monotonic, so the result must lie
//                between the rounded ends of the interval; with no other error, it must equal the rounded
//                reference.
#pragma once

#include "host/cpu/reference/epilogue.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// What one element of D is made from.
struct ElementTerms {
  double sum = 0;
  double magnitude = 0;    // sum |a||b|
  double a_magnitude = 0;  // sum |a|
  double b_magnitude = 0;  // sum |b|
  double a_floor = 0;      // What f16 may take from any element of the row, however small it is.
  double b_floor = 0;
  double weight_error = 0;
  double a_scale = 1;
  double b_scale = 1;
  double c = 0;
  double bias = 0;
};

struct Judgement {
  bool right = false;
  double expected = 0;  // Not rounded, though saturated.
  double bound = 0;
};

// An input x may be read as anything within relative * |x| + absolute of it.
struct InputError {
  double relative = 0;
  double absolute = 0;
};

// Zero for a type that is not a float type.
InputError input_error(const Problem& problem, Type type);

// The spacing of f16's subnormals, in terms of a row that shaders/common/row_scales.glsl may have scaled,
// whole or in parts. `amax` is its largest magnitude, and rows with an amax from `least_amax` up are not
// scaled up.
double f16_floor(double amax, double least_amax);
// The same for a row of A or a column of B that is not quantized. Zero unless it may be rounded to f16.
double input_floor(const Problem& problem, Type type, double amax);

// The accuracy of the functions behind GELU and SiLU.
struct FunctionAccuracy {
  double ulp = 0;
  double erfc = 0;     // Relative.
  double flushed = 0;  // A smaller factor may become zero.
};

class Tolerance {
 public:
  Tolerance(const Problem& problem, bool exact_sums);

  [[nodiscard]] Judgement judge(const ElementTerms& terms, double found) const;
  // Then no magnitude is needed.
  [[nodiscard]] bool sums_are_exact() const { return exact_sums_; }

 private:
  [[nodiscard]] double sum_error(const ElementTerms& terms) const;
  [[nodiscard]] bool epilogue_is_exact(const ElementTerms& terms) const;
  [[nodiscard]] double linear_error(const ElementTerms& terms) const;
  [[nodiscard]] bool is_right_for_non_finite(double linear, double found) const;
  [[nodiscard]] bool is_overflow(const ElementTerms& terms, double found) const;

  Scalars scalars_;
  Activation activation_;
  Type output_type_;
  bool b_in_bytes_;
  bool exact_sums_;
  double roundings_;
  double k_;
  InputError a_;
  InputError b_;
  FunctionAccuracy functions_;
  double epsilon_;
  double least_normal_;
  double greatest_;
  double growth_;
  double output_epsilon_;
  double output_least_;
};

}  // namespace anygemm::host
