#pragma once

#include <cstdint>
#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// The orders in which the batch and portable levels add along k. k is cut into chains. Each is summed from
// zero, and then they are added in turn. So one invocation, several workers or several workgroups may take
// them, and give the same bits.
namespace anygemm::host {

// At the batch level a shorter k is one chain, as its parts would be too short to repay their adding.
inline constexpr uint64_t kLeastInterleavedK = 1024;

struct Order {
  // Batch: the chains are strands, which take `strand_step` of k each in turn. Workers along k read memory in
  // that very pattern, so the kernels for few columns lose nothing.
  uint32_t strands = 0;
  uint32_t strand_step = 0;
  // Portable: the chains are contiguous chunks.
  uint32_t chunk_length = 0;
};

// All zeros if the order is free, or k is one chain. It never depends on m or n.
Order order_of(const Kernel& kernel, const Gemm& gemm);

// Why a kernel does not add in the order of the product's level, or nothing if it does.
std::string order_fault(const Kernel& kernel, const Gemm& gemm, const Target& target);

// Kernels of one family give the same bits at the batch level, and the vector kernels give the scalar ones'.
constexpr Family batch_family(Family family) { return family == Family::vector ? Family::scalar : family; }

}  // namespace anygemm::host
