// The problems and test cases that the tests share with `anygemm conform`, and how a test judges a result.
#pragma once

#include <catch2/catch_test_macros.hpp>

#include "host/tools/harness/case.h"
#include "host/tools/harness/problems.h"

namespace anygemm::test {

using host::Data;
using host::cases::Case;
using host::cases::CaseOptions;
using host::cases::dense_problem;
using host::cases::describe;
using host::cases::forcing;
using host::cases::kCaseOperands;
using host::cases::Majors;
using host::cases::pad_strides;
using host::cases::ProblemLimits;
using host::cases::quantized_problem;
using host::cases::random_case_options;
using host::cases::random_problem;
using host::cases::Verdict;

// f32, row-major and tightly packed.
inline host::Problem plain_problem(uint64_t m, uint64_t n, uint64_t k) { return {.m = m, .n = n, .k = k}; }

// A quantized_problem or a dense_problem, whichever suits the weights.
inline host::Problem layer_problem(uint64_t m, uint64_t n, uint64_t k, host::Type weights,
                                   host::Narrowing narrowing = {}) {
  host::Problem problem =
      is_quantized(weights) ? quantized_problem(m, n, k, weights) : dense_problem(m, n, k, weights);
  problem.narrowing = narrowing;
  return problem;
}

inline void check_passed(const Verdict& verdict) {
  INFO(verdict.message);
  CHECK(verdict.passed);
}

}  // namespace anygemm::test
