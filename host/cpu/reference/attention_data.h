// Fills attention's operands with seeded test data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "host/ops/attention/problem.h"

namespace anygemm::host {

// Keys and values are about standard normal, and the queries three times as large. Under the usual scale a
// few keys then outweigh the rest, as in a real model, so that a wrong key shows in the result. Sinks are
// about as large as those keys' scores. The mask is llama.cpp's for one sequence: zero up to a query's
// position, and minus infinity after it. All of `bytes` is written, gaps too, with the same bytes on any
// number of threads.
void fill_operand(const Attention& attention, Operand operand, std::span<std::byte> bytes, uint64_t seed);

struct Stripes {
  uint64_t keys = 64;
  uint64_t spacing = 1;  // Only one in so many has its turn, and the others are hidden.
};

// A mask with every class of step. Its stripes of keys take turns: one of zeros, one hidden, and two of
// random biases and hidden keys. The turns are shifted from plane to plane, and after every 64 queries. For
// some queries the biases are so large that the softmax must rescale its sums. Only elements are written.
void fill_striped_mask(const Attention& attention, std::span<std::byte> bytes, Stripes stripes,
                       uint64_t seed);

struct TensorRow {
  uint64_t batch = 0;
  uint64_t head = 0;
  uint64_t row = 0;
};

// In bytes, from the start of one of kAttentionTensors.
uint64_t offset_of(const TensorDesc& tensor, const TensorRow& row);
// Calls visit(row, its offset) for each row of one of kAttentionTensors, unless that is not used.
void for_each_row(const Attention& attention, Operand operand,
                  const std::function<void(const TensorRow&, uint64_t)>& visit);

}  // namespace anygemm::host
