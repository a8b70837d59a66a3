// How the kernels in which a team of invocations shares each row divide their work. See
// kernels/parts/team.glsl.
#pragma once

#include <cstdint>

#include "backend/ggml/graph/builder.h"

namespace anygemm::plugin {

// Keeps one invocation's loops within what every driver allows.
inline constexpr int64_t kLongestRow = int64_t{1} << 21U;

inline bool has_short_f32_rows(const ggml_tensor* tensor) {
  return tensor->type == GGML_TYPE_F32 && !ggml_is_empty(tensor) && tensor->ne[0] <= kLongestRow;
}

struct Teams {
  static constexpr uint64_t kReductionIterations = 64;

  // Teams come in three sizes, so that few pipelines are compiled.
  Teams(const anygemm_shader_facts& facts, const View& view, uint64_t runs) {
    if (runs > 128) size = kThreads;
    if (runs > 512 && facts.max_invocations >= 2 * kThreads) size = threads = 2 * kThreads;
    items = divide_up(view.rows(), threads / size);
    iterations = 3 * divide_up(runs, size) + kReductionIterations;
  }

  uint32_t size = 32;
  uint32_t threads = kThreads;
  uint64_t items = 0;
  uint64_t iterations = 0;
};

}  // namespace anygemm::plugin
