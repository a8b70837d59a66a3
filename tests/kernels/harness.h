#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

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

// Tightly packed, with f32 output (f64 for f64).
host::Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, host::Type input, Majors majors = {});
// Rounds every leading dimension up to a multiple, and adds `extra`.
void pad_lines(host::Problem& problem, uint64_t multiple, uint64_t extra = 0);

// The input type that a kernel takes without narrowing.
host::Type native_type(const host::Kernel& kernel);

// The catalogue's kernels of one family that are legal for this problem on the test device. Never empty.
std::vector<host::Kernel> legal_kernels(host::Family family, const host::Problem& problem);
// Small kernels, one for each route through the shaders that the test device can run on f16.
std::vector<host::Kernel> one_of_each_route();

host::PlanOptions forcing(const host::Kernel& kernel, uint32_t split = 1);

// Fails the running test unless every element is right and nothing else was written.
void check_case(const Case& test_case, const host::PlanOptions& options = {});
// All of D's bytes, guards included, after the product.
std::vector<std::byte> output_of(const Case& test_case, const host::PlanOptions& options = {});

}  // namespace anygemm::test
