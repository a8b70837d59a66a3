#pragma once

#include <cstdint>

#include "host/device/facts.h"
#include "host/ops/attention/problem.h"
#include "host/plan/plan.h"

namespace anygemm::host {

// Attention of a few tiles and steps, whole and ragged, that takes the same pipelines as a plan. Its output
// is dense, and the rows of its queries, keys and values overlap, so that they take little memory.
//
// Pipelines also hold strides of 4 GiB and more, element strides, and the number of the mask's heads. Where
// those would make it large, it has small ones instead, and so pipelines that differ from the plan's in them
// alone.
struct SelfTestAttention {
  Attention attention;
  PlanOptions options;
  uint32_t step = 0;  // Of the kernel.
};

// Some query of `attention` has a key within its reach.
SelfTestAttention self_test_attention(const Attention& attention, const Plan& plan, const DeviceFacts& facts);

}  // namespace anygemm::host
