#pragma once

#include <cstdint>

#include "host/device/facts.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// The rank updates of the BLAS (ger, syr and syr2), as an operation that can be planned.
namespace anygemm::host {

enum class Triangle : uint32_t { both = 0, upper = 1, lower = 2 };

// A rank-1 or rank-2 update of an m x n matrix, in Operand::d, by x in Operand::a and y in Operand::b.
// backend/include/anygemm_update.h has the formulas.
struct Update {
  Type type = Type::f32;
  uint64_t m = 0;
  uint64_t n = 0;
  uint32_t rank = 1;
  Triangle triangle = Triangle::both;  // Any other makes the update symmetric.
  Layout layout = Layout::row_major;
  uint64_t leading_dimension = 0;
  int64_t x_increment = 1;
  int64_t y_increment = 1;
  uint64_t u_offset = 0;  // These two are of a general update of rank 2.
  uint64_t v_offset = 0;
  double alpha = 1;
  Determinism determinism = Determinism::run;
};

// It needs no workspace. Of the options, only the time budget, the slowness, the load limit and the tiles
// done count. Pure; throws Error.
Plan make_update_plan(const Update& update, const DeviceFacts& facts, const PlanOptions& options = {});

}  // namespace anygemm::host
