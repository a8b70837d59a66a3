#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// The order of summation at the batch and portable levels. Each cuts K into partial sums that start from zero
// and are then added in a fixed order. The bits are therefore the same whether one invocation, several
// subgroups or several workgroups compute the partial sums.
namespace anygemm::host {

// At the batch level a shorter K is one sum, as partial sums would be too short to repay adding them.
inline constexpr uint64_t kLeastInterleavedK = 1024;

struct Order {
  // Batch: so many interleaved partial sums take `interleave_k` of K each in turn. A grid along K reads
  // memory in that very pattern, so the kernels for few columns lose nothing.
  uint32_t interleave = 0;
  uint32_t interleave_k = 0;
  // Portable: each partial sum is a contiguous chunk of K.
  uint32_t chunk_length = 0;
};

// All zeros if the order is free, or K is one sum. It never depends on M or N.
Order order_of(const Kernel& kernel, const Gemm& gemm);

// Why a kernel does not add in the order of the GEMM's level, or nothing if it does.
std::string order_fault(const Kernel& kernel, const Gemm& gemm);
// The further check for a portable kernel that takes a chunk in several steps.
std::string chunk_fault(const Kernel& kernel, const Gemm& gemm);

// The variants of a kernel that add in the order of the batch level.
std::vector<Kernel> batch_variants(Kernel kernel, const Gemm& gemm);
// Kernels give the same bits at the batch level if this is the same for their families.
Family batch_family(Family family);

}  // namespace anygemm::host
