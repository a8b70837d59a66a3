#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/tools/harness/resident_case.h"

// Strides past 2^31 and 2^32, shown by execution. No one allocation is that large, so each operand has two
// halves, in buffers that lie far apart.
namespace anygemm::host::cases {

// Two buffers, the second starting `distance` bytes or more above the first. None if the device lacks the
// memory that it takes to spread them.
std::vector<Buffer> far_apart_buffers(Device& device, uint64_t distance);

// In each, every operand is two contiguous rows or columns, or two matrices of a batch.
std::vector<Problem> problems_in_halves();
// One of those, with `distance` bytes from each first half to the second.
Problem spread_apart(Problem problem, uint64_t distance);

// Runs a case of one of those with its halves in the two buffers.
Output run_far_apart(Device& device, const Case& test_case, std::span<const Buffer> buffers,
                     const PlanOptions& options);

}  // namespace anygemm::host::cases
