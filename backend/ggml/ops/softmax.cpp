// SOFT_MAX.
#include <algorithm>

#include "backend/ggml/kernels/interfaces/softmax.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/teams.h"

namespace anygemm::plugin {

bool supports_softmax(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const auto has_f32_rows = [](const ggml_tensor* tensor) {
    return has_short_f32_rows(tensor) && View(tensor).has_rows();
  };
  const ggml_tensor* mask = node->src[1];
  const ggml_tensor* sinks = node->src[2];
  return has_f32_rows(node) && has_f32_rows(node->src[0]) &&
         (mask == nullptr || (is_float(mask->type) && View(mask).has_rows())) &&
         (sinks == nullptr || has_f32_rows(sinks));
}

void add_softmax(Builder& builder, const ggml_tensor* node, const View& flags) {
  const View source(node->src[0]);
  const View mask = optional_view(node->src[1]);
  const View sinks = optional_view(node->src[2]);
  const View target(node);
  const Teams teams(builder.facts(), source, source.extent[0]);
  const bool has_flags = flags.elements() != 0;
  const uint64_t flag_sharers =
      has_flags ? halves(source.extent[2] / flags.extent[2], source.extent[3] / flags.extent[3]) : 0;
  builder.add(builder.is_pinned() ? "softmax_portable" : "softmax",
              SoftmaxKernel{.THREADS = teams.threads,
                            .TEAM = teams.size,
                            .HAS_MASK = node->src[1] != nullptr,
                            .MASK_TYPE = type_constant(mask),
                            .HAS_FLAGS = has_flags},
              {.extent = {source.extent[0], source.extent[1], source.extent[2]},
               .row_count = source.rows(),
               .sinks = sinks.address,
               .flags = flags.address,
               .source = source,
               .target = target,
               .mask = mask,
               .mask_extent2 = std::max<uint64_t>(mask.extent[2], 1),
               .mask_extent3 = std::max<uint64_t>(mask.extent[3], 1),
               .scale = float_parameter(node, 0),
               .max_bias = float_parameter(node, 1),
               .flag_sharers = flag_sharers},
              builder.memory_bound(teams.items, source.elements() * 24,
                                   teams.iterations * (builder.is_pinned() ? 8 : 1)),
              {source.range(), mask.range(), sinks.range(), flags.range()}, {target.range()});
}

size_t lower_softmax(Lowering& lowering, size_t index) {
  add_softmax(lowering.builder, lowering.graph.nodes()[index], {});
  return 1;
}

}  // namespace anygemm::plugin
