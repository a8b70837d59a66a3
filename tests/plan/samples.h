// The GEMMs that the planner's tests range over.
#pragma once

#include <functional>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

namespace anygemm::test {

// Dense, from one element to lopsided and huge.
std::vector<host::Problem> varied_problems();

// Quantized, int8, routed and grouped GEMMs, as they lie and packed, and the plans that pack them.
void for_each_inference_plan(const host::DeviceFacts& facts,
                             const std::function<void(const host::Plan&)>& visit);

// Some of those at the batch and portable levels.
void for_each_ordered_plan(const host::DeviceFacts& facts,
                           const std::function<void(const host::Plan&)>& visit);

}  // namespace anygemm::test
