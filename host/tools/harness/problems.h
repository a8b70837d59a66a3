#pragma once

#include <cstdint>

#include "host/device/facts.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// Problems and quickly compiled kernels that the conformance suite and the tests share.
namespace anygemm::host::cases {

// Which way each matrix is contiguous.
struct Majors {
  bool a_along_k = true;
  bool b_along_k = true;
  bool d_along_m = true;
};

// Tightly packed, with f32 output (f64 for f64, and i32 for i8).
Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, Type input, Majors majors = {});
// Rounds every leading dimension up to a multiple, and adds `extra`.
void pad_strides(Problem& problem, uint64_t multiple, uint64_t extra = 0);

// Against f32 activations, with no narrowing. Group-wise formats get groups of 32, and w4 zero points.
Problem quantized_problem(uint64_t m, uint64_t n, uint64_t k, Type format);

struct Layer {
  uint64_t experts, used, tokens;
  uint64_t b_rows = 1;  // Of a token: one for all its experts, or more.
};

// As ggml's MUL_MAT_ID, with ids that are a view of a wider array.
Problem routed_problem(Type type, Layer layer);

// A kernel of one family that is quick to compile. It is legal wherever the family suits the problem and the
// device.
Kernel small_kernel(Family family, const Problem& problem, const DeviceFacts& facts);

PlanOptions forcing(const Kernel& kernel, uint32_t split = 1);

}  // namespace anygemm::host::cases
