#pragma once

#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/storage.h"
#include "host/plan/push.h"

// The short table: batch strides and routing that travel in the push constants of an unused C and bias, and
// so save a dispatch. See shaders/gemm/short_table.glsl. `a` and `b` are the inputs as the main kernel finds
// them.
namespace anygemm::host {

// For a GEMM without groups, side arrays or sorted columns.
bool fits_short_table(const Gemm& gemm, const Storage& a, const Storage& b);
void push_short_table(Push& push, const Gemm& gemm, const Storage& a, const Storage& b);

}  // namespace anygemm::host
