// Computes one block of D on one thread. kernels.h explains lines and panels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/cpu/portable/kernels.h"
#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host::portable {

// How D is cut into blocks. One input is packed as panels, and the other as lines.
struct Blocking {
  bool a_is_panels = true;
  size_t most_lanes = 0;  // A whole number of panels.
  size_t most_lines = 0;  // Over all of a block's batches.
};

struct Block {
  // Either all share one A, or none reads A and B. There are several only if A is packed as panels.
  std::span<const BatchIndex> batches;
  IndexRange lanes;
  IndexRange lines;  // The same range in each batch.
};

// One thread's scratch memory, and the loops that turn a block's inputs into its part of D.
class BlockMultiplier {
 public:
  BlockMultiplier(const Problem& problem, const Operands& operands, const Kernels& kernels,
                  const Blocking& blocking);

  // Needs the IEEE environment.
  void compute(const Block& block);

 private:
  void sum(const Block& block);

  const Problem* problem_;
  const Operands* operands_;
  const Kernels* kernels_;
  Blocking blocking_;
  size_t totals_stride_;
  std::unique_ptr<float[]> memory_;
  float* panels_ = nullptr;
  float* lines_ = nullptr;
  float* totals_ = nullptr;
  std::vector<uint32_t> exact_;  // The exact sums of i8 inputs, laid out as the totals are.
};

}  // namespace anygemm::host::portable
