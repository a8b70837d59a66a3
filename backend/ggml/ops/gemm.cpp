// MUL_MAT, MUL_MAT_ID and OUT_PROD, which become the library's GEMMs. linear.cpp takes those of a layer's
// weights.
#include <algorithm>

#include "backend/ggml/ops/gemm_calls.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kMostSide = uint64_t{1} << 31U;

bool can_be_copied(const View& view) { return is_float(view.type) && view.bytes() <= INT32_MAX; }

// The view itself, or a contiguous copy if anygemm_matrix cannot describe its strides.
View described(Builder& builder, const View& view, ScratchUse use) {
  return as_left(view) ? view : copy_of(builder, view, use);
}

}  // namespace

bool supports_gemm(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const View a(node->src[0]);
  const View b(node->src[1]);
  if (node->type != GGML_TYPE_F32 || !ggml_is_contiguous(node) || !is_float(b.type) ||
      std::max({a.extent[0], a.extent[1], b.extent[1]}) > kMostSide) {
    return false;
  }
  if (!as_left(a) && !can_be_copied(a)) return false;
  if (!is_routed(node)) return as_right(b) || can_be_copied(b);
  return node->src[2]->type == GGML_TYPE_I32 && a.extent[3] == 1 && b.has_rows() && as_right(b);
}

bool reads_packed_weights(const ggml_tensor* node) {
  return (node->op == GGML_OP_MUL_MAT || is_routed(node)) && node->src[0]->view_src == nullptr &&
         node->src[1]->type == GGML_TYPE_F32 && !weighs_masked_values(node) &&
         narrowing_of(node) == usual_narrowing(node->src[0]->type);
}

size_t lower_gemm(Lowering& lowering, size_t index) {
  const View a(lowering.graph.nodes()[index]->src[0]);
  return add_gemm(lowering, index, described(lowering.builder, a, ScratchUse::first_copy));
}

size_t add_gemm(Lowering& lowering, size_t index, const View& a) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View b = described(lowering.builder, View(node->src[1]), ScratchUse::second_copy);
  Call call = call_of(lowering, node, a, b);
  const size_t additions = fuse_additions(lowering, index, call);
  lowering.builder.add(lowering.builder.plan(call.problem), {call.operands});
  return 1 + additions;
}

void add_product(Lowering& lowering, const View& a, const View& b, const View& d) {
  anygemm_problem problem = gemm_problem(a, b, d);
  // The CPU rounds nothing in these operations, and bf16 is too coarse for the indexer's scores.
  problem.narrowing = usual_narrowing(a.type) & ANYGEMM_NARROW_TO_F16;
  problem.determinism = lowering.determinism;
  anygemm_operands operands = anygemm_operands_init();
  operands.a = a.range().span();
  operands.b = b.range().span();
  operands.d = d.range().span();
  lowering.builder.add(lowering.builder.plan(problem), {operands});
}

bool supports_outer_product(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return node->type == GGML_TYPE_F32 && ggml_is_contiguous(node) && can_be_copied(View(node->src[0])) &&
         can_be_copied(View(node->src[1])) && !ggml_is_empty(node->src[0]);
}

// MUL_MAT of the transposes.
size_t lower_outer_product(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View a =
      described(lowering.builder, View(node->src[0]).permuted({1, 0, 2, 3}), ScratchUse::first_copy);
  const View b =
      described(lowering.builder, View(node->src[1]).permuted({1, 0, 2, 3}), ScratchUse::second_copy);
  add_product(lowering, a, b, View(node));
  return 1;
}

}  // namespace anygemm::plugin
