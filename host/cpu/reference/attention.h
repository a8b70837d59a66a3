// Attention in f64 on the CPU, and the check of a device's result against it.
//
// The bound. Let p[j] be the exact probabilities of a row, o its exact output, and u = 2^-23, as a device may
// truncate. Suppose that the device's weight of key j is off by a factor of at most exp(d[j]), in the sums
// and in the total alike. The quotient is then off by at most
//     sum of p[j] * (exp(d[j]) - 1) * |v[j] - o|  /  sum of p[j] * exp(-d[j]).
// d[j] adds up these errors of the score:
//   - the dot product's, (5 * key_dim / 4 + 2) * u * |scale| * sum of |q| |k|;
//   - on matrix units, the rounding of the query and of a quantized key to 16 bits;
//   - a few roundings of the score, the bias and the distance to the row's reference;
//   - the errors that Vulkan allows in exp2, which also makes ALiBi's slope and the soft cap's tanh.
// The sums and the total then add errors of their own, each in proportion to the sum of p[j] * |v[j]|:
//   - (5 * n / 4 + 64) * u for each of the two, where the row sees n keys;
//   - on matrix units, the rounding of the weights and of a quantized value to 16 bits.
// A weight far below the row's largest may underflow, which costs at most a fixed share of its |v[j]|. A
// format with an offset may be dequantized in two roundings, as Vulkan need not fuse a multiply-add.
//
// At the levels batch and portable, each element of a query, a key or a value is instead off by 2^-15 of its
// row's largest. Rounding the weights to integers adds, for each key, 2^-20 of the largest product of a
// probability and a value's amax, and 2^-22 of the output.
//
// Huge scores make d[j] so large that this says nothing. But whatever the weights are, the result is an
// average of the values that the row sees, so it is never further from o than the furthest of them. Last
// comes the rounding to the output's type.
#pragma once

#include <cstdint>
#include <vector>

#include "host/cpu/reference/check.h"
#include "host/ops/attention/problem.h"

namespace anygemm::host {

struct AttentionRow {
  uint64_t batch = 0;
  uint64_t head = 0;
  uint64_t query = 0;
};

// The exact output of one row, and a bound on the error of each element. All operands are host memory.
struct ExactRow {
  std::vector<double> values;
  std::vector<double> bounds;
};
ExactRow exact_attention_row(const Attention& attention, const Operands& operands, const AttentionRow& row);
// The same values, in about half the time.
std::vector<double> exact_attention_values(const Attention& attention, const Operands& operands,
                                           const AttentionRow& row);

// The bound takes every rounding at its worst, and so grows with the sizes. On the data of attention_data.h
// the errors mostly cancel, and a right result's relative RMS error stays below this, given some tens of
// elements.
double usual_rms_limit(const Attention& attention);

// Judges the output in Operand::d. The bound allows for whatever `narrowing` permits. An element whose exact
// value is not finite must not be finite either, and the others of its row may be anything.
// Coverage::screened compares a sample of whole rows, and so does Coverage::automatic beyond a few billion
// multiplications. In a CheckedElement, `batch` is the head and the batch, and `row` is the query.
CheckResult check_attention(const Attention& attention, const Operands& operands,
                            const CheckOptions& options = {});

}  // namespace anygemm::host
