#include "backend/ggml/ops/gemm_calls.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kPromptTokens = 64;

bool fuse_addition(const Graph& graph, size_t index, Call& call) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* sum = graph.at(index + 1, GGML_OP_ADD);
  const ggml_tensor* addend = graph.partner(node, sum);
  if (addend == nullptr) return false;
  const View c(addend);
  const View d(sum);
  // ggml may have given the sum the memory of an operand that it took to be finished with.
  if (std::ranges::any_of(std::array{call.operands.a, call.operands.b, call.operands.c, call.operands.bias},
                          [&](const anygemm_span& span) { return d.range().overlaps(Range::of(span)); }))
    return false;
  const bool is_bias = c.extent[0] == d.extent[0] && c.rows() == 1 && !c.range().overlaps(d.range());
  // With one token, a bias stays a bias and a residual a residual, so that neither needs a pipeline of its
  // own.
  const bool stays_bias = is_bias && addend->buffer != nullptr &&
                          ggml_backend_buffer_get_usage(addend->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
  if (call.problem.beta == 0 && c.extent == d.extent && is_in_place_or_apart(c, d) && !stays_bias) {
    call.problem.beta = 1;
    call.problem.c = call.problem.d;
    call.operands.c = c.range().span();
  } else if (is_bias && call.problem.bias == ANYGEMM_BIAS_NONE && call.problem.beta == 0) {
    call.problem.bias = ANYGEMM_BIAS_PER_ROW;
    call.operands.bias = c.range().span();
  } else {
    return false;
  }
  call.operands.d = d.range().span();
  return true;
}

}  // namespace

Call call_of(Lowering& lowering, const ggml_tensor* node, const View& a, const View& b) {
  if (b.extent.at(is_routed(node) ? 2 : 1) >= kPromptTokens) lowering.builder.mark_as_prompt();
  const View d(node);
  const View ids = optional_view(node->src[2]);
  Call call{is_routed(node) ? routed_problem(a, b, ids, d) : gemm_problem(a, b, d), anygemm_operands_init()};
  call.problem.narrowing = narrowing_of(node);
  call.problem.determinism = lowering.determinism;
  call.operands.a = a.range().span();
  call.operands.b = b.range().span();
  call.operands.d = d.range().span();
  call.operands.ids = ids.range().span();
  if (const Weight* weight = reads_packed_weights(node) ? lowering.weights.packed(node->src[0]) : nullptr) {
    const anygemm_matrix plain = std::exchange(call.problem.a, weight->packed.value_or(call.problem.a));
    std::ranges::copy(plain.batch_divisor, std::begin(call.problem.a.batch_divisor));
    call.operands.a.bytes = weight->packed_bytes;
  }
  return call;
}

size_t fuse_additions(const Lowering& lowering, size_t index, Call& call) {
  if (is_routed(lowering.graph.nodes()[index])) return 0;
  // The library may add two in the other order, which changes bits.
  const size_t most = lowering.determinism == ANYGEMM_DETERMINISM_RUN ? 2 : 1;
  size_t count = 0;
  while (count < most && fuse_addition(lowering.graph, index + count, call)) ++count;
  return count;
}

}  // namespace anygemm::plugin
