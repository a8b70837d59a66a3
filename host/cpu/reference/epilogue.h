// The reference's epilogue: alpha, beta, the bias and the activations, in f64.
#pragma once

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// The type of a float GEMM's accumulators, and of alpha and beta unless D is i32.
Type sum_type(const Problem& problem);

// A NaN stays a NaN, and minus infinity gives the limit, zero.
double activate(Activation activation, double x);

// An integer, brought into the range of i32 modulo 2^32.
double wrapped(double integer);

// The scalars as a device sees them. One whose operands are not read is zero, so that an infinite alpha
// does no harm when k is zero.
struct Scalars {
  double alpha = 0;
  double beta = 0;
  bool wraps = false;  // The arithmetic is that of i32.

  [[nodiscard]] double combine(double sum, double c, double bias) const {
    return wraps ? combine_wrapping(sum, c, bias) : alpha * sum + beta * c + bias;
  }
  [[nodiscard]] double combine_wrapping(double sum, double c, double bias) const;
};

Scalars scalars_of(const Problem& problem);

}  // namespace anygemm::host
