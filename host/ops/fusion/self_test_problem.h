#pragma once

#include "host/ops/fusion/fusion.h"

namespace anygemm::host {

// A fusion of a few tiles and steps that takes the same pipelines as a plan, but for a pass that packs its
// result. That module is tested where it packs a B.
struct SelfTestFusion {
  Fusion fusion;  // Its operands are plain.
  PlanOptions options;
};

SelfTestFusion self_test_fusion(const Fusion& fusion, const Plan& plan);

}  // namespace anygemm::host
