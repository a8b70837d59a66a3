#pragma once

#include <cstdint>

// What a fusion does before and after its GEMMs. shaders/fusion/functions.glsl has the same numbers.
namespace anygemm::host {

class KeyBuilder;

enum class Norm : uint32_t { none = 0, rms = 1, weighted_rms = 2 };
enum class Gate : uint32_t { none = 0, silu = 1, gelu = 2, gelu_tanh = 3, relu = 4, clamped_silu = 5 };

// backend/include/anygemm_fusion.h has the formulas.
struct Stages {
  Norm norm = Norm::none;
  double epsilon = 0;
  Gate gate = Gate::none;
  double gate_slope = 0;
  double gate_limit = 0;
  bool mixes_experts = false;
  bool has_residual = false;
  bool has_expert_biases = false;

  // Whether the products become one result, and are not results themselves.
  [[nodiscard]] bool combines() const { return gate != Gate::none || mixes_experts; }
  [[nodiscard]] Stages norm_alone() const { return {.norm = norm, .epsilon = epsilon}; }
};

void set_stage_constants(KeyBuilder& key, const Stages& stages);

}  // namespace anygemm::host
