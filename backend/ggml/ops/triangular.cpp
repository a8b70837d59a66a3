// CUMSUM and SOLVE_TRI, in which each result depends on all those before it.
#include "backend/ggml/kernels/interfaces/cumulative_sum.h"
#include "backend/ggml/kernels/interfaces/solve.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/teams.h"

namespace anygemm::plugin {
namespace {

// An invocation cannot stop within its column, so this bounds its time.
constexpr int64_t kMostOrder = 512;

uint64_t solving_iterations(uint64_t order) { return order * (order + 3) / 2; }

}  // namespace

bool supports_cumulative_sum(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_all_f32(node) && has_short_f32_rows(node) && View(node).has_rows();
}

size_t lower_cumulative_sum(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source = with_rows(builder, View(node->src[0]), ScratchUse::first_copy);
  const View target(node);
  const uint64_t share = divide_up(source.extent[0], kThreads);
  builder.add("cumulative_sum", CumulativeSumKernel{},
              {.extent = {source.extent[0], source.extent[1], source.extent[2]},
               .share = share,
               .source = source,
               .target = target},
              builder.serial_items(source.rows(), share * kThreads * 48, 2 * share + kThreads),
              {source.range()}, {target.range()});
  return 1;
}

bool supports_solve(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  return is_all_f32(node) && ggml_is_contiguous(node) && node->ne[1] <= kMostOrder &&
         solving_iterations(node->ne[1]) + 1 < facts.max_loop_iterations;
}

size_t lower_solve(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View triangles = contiguous(builder, View(node->src[0]), ScratchUse::first_copy);
  const View sides = contiguous(builder, View(node->src[1]), ScratchUse::second_copy);
  const View target(node);
  const uint64_t order = target.extent[1];
  const uint64_t columns = target.elements() / order;
  const uint64_t iterations = solving_iterations(order);
  builder.add("solve", SolveKernel{},
              {.triangles = triangles.address,
               .sides = sides.address,
               .target = target.address,
               .order = order,
               .columns = target.extent[0],
               .column_count = columns},
              builder.serial_items(divide_up(columns, kThreads), iterations * kThreads * 4, iterations),
              {triangles.range(), sides.range()}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
