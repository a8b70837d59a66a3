#pragma once

#include <span>
#include <string>

#include "host/ops/attention/problem.h"

namespace anygemm::host::tune {

// Two right attentions seldom have the same bits, and the reference is too slow for every row of every
// candidate. So every row of `found` is compared with that of an earlier result, and the reference judges
// those that differ most. Returns what is wrong, or nothing. The output is f32 and has no gaps, and the
// operands are host memory.
std::string fault_in_unlike_rows(const Attention& attention, const Operands& operands,
                                 std::span<const float> found, std::span<const float> earlier);

}  // namespace anygemm::host::tune
