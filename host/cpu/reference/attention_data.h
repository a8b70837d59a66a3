// Fills attention's operands with seeded test data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "host/ops/attention/problem.h"

namespace anygemm::host {

// Keys, values and sinks are about standard normal, and the queries three times as large. Under the usual
// scale a few keys then outweigh the rest, as in a real model, so that a wrong key shows in the result. The
// mask is llama.cpp's for one sequence: zero up to a query's position, and minus infinity after it. All of
// `bytes` is written, gaps too, with the same bytes on any number of threads.
void fill_operand(const Attention& attention, Operand operand, std::span<std::byte> bytes, uint64_t seed);

}  // namespace anygemm::host
