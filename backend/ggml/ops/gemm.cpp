// MUL_MAT and MUL_MAT_ID, which become the library's GEMMs.
#include <algorithm>
#include <utility>

#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kMostSide = uint64_t{1} << 31U;
constexpr uint64_t kPromptTokens = 64;
// Another GEMM of the same activations is looked for among so many nodes.
constexpr size_t kSharingDistance = 12;

struct Call {
  anygemm_problem problem;
  anygemm_operands operands;
};

bool is_routed(const ggml_tensor* node) { return node->op == GGML_OP_MUL_MAT_ID; }

bool can_be_copied(const View& view) { return is_float(view.type) && view.bytes() <= INT32_MAX; }

// The view itself, or a contiguous copy if anygemm_matrix cannot describe its strides.
View described(Builder& builder, const View& view, ScratchUse use) {
  if (as_left(view)) return view;
  const View copy = builder.scratch(use, view.type, view.extent);
  add_copy(builder, view, copy);
  return copy;
}

Call call_of(Lowering& lowering, const ggml_tensor* node, const View& a, const View& b) {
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

// A residual becomes the GEMM's C, and a row its bias.
bool fuse_addition(const Graph& graph, size_t index, Call& call) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* sum = graph.at(index + 1, GGML_OP_ADD);
  const ggml_tensor* addend = graph.partner(node, sum);
  if (addend == nullptr || is_routed(node)) return false;
  const View c(addend);
  const View d(sum);
  // ggml may have given the sum the memory of an operand that it took to be finished with.
  if (d.range().overlaps(View(node->src[0]).range()) || d.range().overlaps(View(node->src[1]).range()))
    return false;
  if (c.extent == d.extent && is_in_place_or_apart(c, d)) {
    call.problem.beta = 1;
    call.problem.c = call.problem.d;
    call.operands.c = c.range().span();
  } else if (c.extent[0] == d.extent[0] && c.rows() == 1 && !c.range().overlaps(d.range())) {
    call.problem.bias = ANYGEMM_BIAS_PER_ROW;
    call.operands.bias = c.range().span();
  } else {
    return false;
  }
  call.operands.d = d.range().span();
  return true;
}

bool can_share_activations(const ggml_tensor* first, const ggml_tensor* other) {
  return other->op == GGML_OP_MUL_MAT && other->src[1] == first->src[1] &&
         narrowing_of(other) == narrowing_of(first) && as_left(View(other->src[0])) &&
         (other->src[0]->type == first->src[0]->type ||
          (ggml_is_quantized(other->src[0]->type) && ggml_is_quantized(first->src[0]->type)));
}

// The plan that packs the activations once for all their GEMMs. Null unless the planner estimates a gain.
std::shared_ptr<CachedPlan> worthwhile_packing(Lowering& lowering, size_t index, const anygemm_problem& own) {
  const std::vector<const ggml_tensor*>& nodes = lowering.graph.nodes();
  std::vector<const ggml_tensor*> sharers;
  for (size_t other = index; other < std::min(nodes.size(), index + kSharingDistance); ++other) {
    if (can_share_activations(nodes[index], nodes[other])) sharers.push_back(nodes[other]);
  }
  // Only a kernel that converts the activations can gain, and its workspace is then large enough to hold
  // them. Planning for other kernels would compile pipelines for nothing.
  if (sharers.size() < 2 || own.narrowing == 0 ||
      lowering.plans.get(own)->usual().info.workspace_bytes < own.n * own.k) {
    return nullptr;
  }
  try {
    std::shared_ptr<CachedPlan> packing = lowering.plans.get(own, ANYGEMM_PACK_B);
    double gain = -packing->unlimited_seconds();
    for (const ggml_tensor* node : sharers) {
      anygemm_problem problem = call_of(lowering, node, View(node->src[0]), View(node->src[1])).problem;
      gain += lowering.plans.get(problem)->unlimited_seconds();
      problem.b = packing->usual().info.packed;
      gain -= lowering.plans.get(problem)->unlimited_seconds();
    }
    return gain > 0 ? packing : nullptr;
  } catch (const Error& error) {
    if (error.status() != ANYGEMM_UNSUPPORTED) throw;
    return nullptr;
  }
}

void share_activations(Lowering& lowering, size_t index, Call& call) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View b(node->src[1]);
  // Sharing changes the kernel and depends on the batch size, which only the determinism level `run` allows.
  if (lowering.determinism != ANYGEMM_DETERMINISM_RUN || !can_share_activations(node, node) || !as_right(b))
    return;
  std::optional<PackedActivations>& packed = lowering.activations;
  if (!packed || !can_share_activations(packed->first_gemm, node) ||
      index >= packed->first_index + kSharingDistance ||
      lowering.builder.is_written_since(packed->command, b.range())) {
    const std::shared_ptr<CachedPlan> packing = worthwhile_packing(lowering, index, call.problem);
    if (!packing) return;
    const anygemm_plan_info& info = packing->usual().info;
    packed = {node, index, lowering.builder.command_count(),
              lowering.builder.scratch(ScratchUse::packed_activations, info.packed_bytes), info.packed};
    anygemm_operands operands = anygemm_operands_init();
    operands.b = call.operands.b;
    operands.d = packed->range.span();
    lowering.builder.add(packing, operands);
  }
  call.problem.b = packed->matrix;
  call.operands.b = packed->range.span();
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
  if (b.extent.at(is_routed(node) ? 2 : 1) >= kPromptTokens) lowering.builder.mark_as_prompt();
  Call call = call_of(lowering, node, a, b);
  share_activations(lowering, index, call);
  const bool is_fused = fuse_addition(lowering.graph, index, call);
  lowering.builder.add(lowering.plans.get(call.problem), call.operands);
  return is_fused ? 2 : 1;
}

}  // namespace anygemm::plugin
