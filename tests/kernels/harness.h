#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/device/facts.h"
#include "host/plan/kernel.h"
#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "tests/support/case.h"

namespace anygemm::test {

// Which way each matrix is contiguous.
struct Majors {
  bool a_along_k = true;
  bool b_along_k = true;
  bool d_along_m = true;
};

// Tightly packed, with f32 output (f64 for f64, and i32 for i8).
host::Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, host::Type input, Majors majors = {});
// Rounds every leading dimension up to a multiple, and adds `extra`.
void pad_lines(host::Problem& problem, uint64_t multiple, uint64_t extra = 0);

// Against f32 activations, with no narrowing. Group-wise formats get groups of 32, and w4 zero points.
host::Problem quantized_problem(uint64_t m, uint64_t n, uint64_t k, host::Type format);

// The catalogue's kernels of one family that are legal for this problem on the test device. Never empty.
std::vector<host::Kernel> legal_kernels(host::Family family, const host::Problem& problem);
// A kernel of one family, or of each, that is quick to compile and legal for this problem.
std::optional<host::Kernel> small_kernel(host::Family family, const host::Problem& problem);
std::vector<host::Kernel> small_kernels(const host::Problem& problem);
// Small kernels, one for each route through the shaders that the test device can run on f16.
std::vector<host::Kernel> one_of_each_route();

// Software drivers run packed dot products, but do not call them fast, so the planner would pass them over.
host::DeviceFacts with_dot_product();

host::PlanOptions forcing(const host::Kernel& kernel, uint32_t split = 1);

// Fails the running test unless every element is right and nothing else was written.
void check_case(const Case& test_case, const host::PlanOptions& options = {});
// All of D's bytes, guards included, after the product.
std::vector<std::byte> output_of(const Case& test_case, const host::PlanOptions& options = {});

}  // namespace anygemm::test
