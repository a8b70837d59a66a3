#pragma once

#include "host/plan/problem.h"

namespace anygemm::host {

// The type of a device's sums, and of alpha and beta.
Type sum_type(const Problem& problem);

// A NaN stays a NaN, and minus infinity gives the limit, zero.
double activate(Activation activation, double x);

// The scalars as a device sees them. One whose operands are not read is zero, so that an infinite alpha
// does no harm when k is zero.
struct Scalars {
  double alpha = 0;
  double beta = 0;

  [[nodiscard]] double combine(double sum, double c, double bias) const {
    return alpha * sum + beta * c + bias;
  }
};

Scalars scalars_of(const Problem& problem);

}  // namespace anygemm::host
