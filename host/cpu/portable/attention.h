// Portable attention on the CPU, which gives the same bits as every device.
#pragma once

#include <cstdint>

#include "host/ops/attention/problem.h"

namespace anygemm::host {

// Follows docs/numerics.md, whatever attention.determinism and its narrowing say. The operands are host
// memory. `thread_count` is the most, the caller's included, and zero is one for each hardware thread. The
// caller's floating-point modes have no effect. Validates its arguments, and throws Error.
void portable_attention(const Attention& attention, const Operands& operands, uint32_t thread_count = 0);

}  // namespace anygemm::host
