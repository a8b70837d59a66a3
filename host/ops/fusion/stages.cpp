#include "host/ops/fusion/stages.h"

#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/portable.h"

namespace anygemm::host {

void set_stage_constants(KeyBuilder& key, const Stages& stages) {
  key.set(Constant::norm, stages.norm);
  key.set(Constant::gate, stages.gate);
  key.set(Constant::mixes_experts, stages.mixes_experts);
  key.set(Constant::has_expert_biases, stages.has_expert_biases);
  if (stages.gate != Gate::clamped_silu) return;
  key.set(Constant::gate_slope, nearest_f32_bits(stages.gate_slope));
  key.set(Constant::gate_limit, nearest_f32_bits(stages.gate_limit));
}

}  // namespace anygemm::host
