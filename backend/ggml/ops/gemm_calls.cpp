#include "backend/ggml/ops/gemm_calls.h"

#include <algorithm>
#include <utility>

#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kPromptTokens = 64;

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

bool fuse_addition(const Graph& graph, size_t index, Call& call) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* sum = graph.at(index + 1, GGML_OP_ADD);
  const ggml_tensor* addend = graph.partner(node, sum);
  if (addend == nullptr || is_routed(node)) return false;
  const View c(addend);
  const View d(sum);
  // ggml may have given the sum the memory of an operand that it took to be finished with.
  if (d.range().overlaps(View(node->src[0]).range()) || d.range().overlaps(Range::of(call.operands.b)))
    return false;
  const bool is_bias = c.extent[0] == d.extent[0] && c.rows() == 1 && !c.range().overlaps(d.range());
  // With one token, a bias stays a bias and a residual a residual, so that neither needs a pipeline of its
  // own.
  const bool stays_bias = is_bias && addend->buffer != nullptr &&
                          ggml_backend_buffer_get_usage(addend->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
  if (c.extent == d.extent && is_in_place_or_apart(c, d) && !stays_bias) {
    call.problem.beta = 1;
    call.problem.c = call.problem.d;
    call.operands.c = c.range().span();
  } else if (is_bias) {
    call.problem.bias = ANYGEMM_BIAS_PER_ROW;
    call.operands.bias = c.range().span();
  } else {
    return false;
  }
  call.operands.d = d.range().span();
  return true;
}

}  // namespace anygemm::plugin
