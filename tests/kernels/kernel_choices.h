// Chooses the kernels that a test forces on the test device.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/support/device.h"

namespace anygemm::test {

// The catalogue's kernels of one family that are legal for this problem on the test device. Never empty.
std::vector<host::Kernel> legal_kernels(host::Family family, const host::Problem& problem);
// A kernel of one family, or of each, that is quick to compile and legal for this problem.
std::optional<host::Kernel> small_kernel(host::Family family, const host::Problem& problem);
std::vector<host::Kernel> small_kernels(const host::Problem& problem);
// Small kernels, one for each family and load path that the test device can run on f16.
std::vector<host::Kernel> one_of_each_load_path();

// Quantized weights, with the permission to narrow that `family` needs.
host::Problem quantized_problem_for(host::Family family, uint64_t m, uint64_t n, uint64_t k,
                                    host::Type format);

// Software drivers run packed dot products, but do not call them fast, so the planner would pass them over.
host::DeviceFacts with_dot_product();

}  // namespace anygemm::test
