// What the kernel tests share: choosing kernels for the test device, running a case and judging it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"
#include "host/tools/harness/problems.h"
#include "tests/support/case.h"

namespace anygemm::test {

using host::cases::dense_problem;
using host::cases::forcing;
using host::cases::Majors;
using host::cases::pad_lines;
using host::cases::quantized_problem;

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

// Fails the running test unless every element is right and nothing else was written.
void check_case(const Case& test_case, const host::PlanOptions& options = {});
// All of D's bytes, guards included, after the GEMM.
std::vector<std::byte> output_of(const Case& test_case, const host::PlanOptions& options = {});

}  // namespace anygemm::test
