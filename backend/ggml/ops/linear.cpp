// The products of a layer's weights, which become the library's fusions: with the norm before them, with each
// other, and with the gate or the mix of experts after them.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "backend/ggml/ops/gemm_calls.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/patterns.h"

namespace anygemm::plugin {
namespace {

// The limits of anygemm_fusion.h.
constexpr uint64_t kMostWidth = uint64_t{1} << 24U;
constexpr uint64_t kWideAlignment = 16;
constexpr size_t kMostSiblings = 4;
// The readers of a norm are looked for among so many nodes. A router stands between it and the experts.
constexpr size_t kNormReach = 24;
// SWIGLU_OAI's parameters.
constexpr int kGateSlope = 2, kGateLimit = 3;

bool is_linear(const ggml_tensor* node) {
  if ((node->op != GGML_OP_MUL_MAT && !is_routed(node)) || has_hadamard_hint(node) ||
      weighs_masked_values(node))
    return false;
  const View a(node->src[0]);
  const View b(node->src[1]);
  if (a.elements() == 0 || std::max(a.extent[0], a.extent[1]) > kMostWidth || !as_left(a) || !as_right(b) ||
      !b.has_rows() || std::max(b.bytes(), View(node).bytes()) > UINT32_MAX) {
    return false;
  }
  if (!is_routed(node)) return b.rows() == b.extent[1];
  const View ids(node->src[2]);
  return ids.has_rows() && (b.extent[1] == 1 || b.extent[1] == ids.extent[0]);
}

const ggml_tensor* before_reshaping(const ggml_tensor* tensor) {
  while (tensor != nullptr && tensor->op == GGML_OP_RESHAPE) tensor = tensor->src[0];
  return tensor;
}

// The index of the last node that reads the norm's result, if all that do are products which can take it in.
std::optional<size_t> last_reader(const Graph& graph, size_t first, const ggml_tensor* result) {
  std::map<const ggml_tensor*, int32_t> readers;
  const auto is_result = [&](const ggml_tensor* source) { return before_reshaping(source) == result; };
  for (size_t index = first; index < std::min(graph.nodes().size(), first + kNormReach); ++index) {
    const ggml_tensor* node = graph.nodes()[index];
    const auto reads = std::ranges::count_if(node->src, is_result);
    if (reads == 0) continue;
    if (reads != 1 || !is_linear(node) || !is_result(node->src[1]) || node->src[1]->ne[0] != result->ne[0])
      break;
    for (const ggml_tensor* tensor = node->src[1]; readers[tensor]++ == 0 && tensor != result;)
      tensor = tensor->src[0];
    if (std::ranges::all_of(readers,
                            [&](const auto& entry) { return graph.is_private(entry.first, entry.second); }))
      return index;
  }
  return std::nullopt;
}

bool is_plain_number(float x) { return std::isfinite(x) && x >= 0; }

std::optional<uint32_t> gate_of(const ggml_tensor* glu) {
  const ggml_glu_op function = ggml_get_glu_op(glu);
  if (function == GGML_GLU_OP_SWIGLU) return ANYGEMM_GATE_SWIGLU;
  if (function == GGML_GLU_OP_GEGLU) return ANYGEMM_GATE_GEGLU_TANH;
  if (function == GGML_GLU_OP_GEGLU_ERF) return ANYGEMM_GATE_GEGLU;
  if (function == GGML_GLU_OP_SWIGLU_OAI && is_plain_number(float_parameter(glu, kGateSlope)) &&
      is_plain_number(float_parameter(glu, kGateLimit)))
    return ANYGEMM_GATE_SWIGLU_CLAMPED;
  if (function == GGML_GLU_OP_REGLU) return ANYGEMM_GATE_REGLU;
  return std::nullopt;
}

// Consecutive nodes that become one fusion.
class Layer {
 public:
  Layer(Lowering& lowering, size_t index, bool takes_expert_biases)
      : lowering_(lowering), graph_(lowering.graph), end_(index), takes_expert_biases_(takes_expert_biases) {
    const ggml_tensor* first = graph_.nodes()[index];
    b_ = View(first->src[1]);
    if (const auto norm = lowering.norms.find(before_reshaping(first->src[1]));
        norm != lowering.norms.end()) {
      b_.address = View(norm->second.node->src[0]).address;
      norm_weights_ = norm->second.weights.range();
      request_.fusion.norm =
          norm->second.result != norm->second.node ? ANYGEMM_NORM_WEIGHTED_RMS : ANYGEMM_NORM_RMS;
      request_.fusion.epsilon = float_parameter(norm->second.node, 0);
    }
    add_product();
    while (outputs_.size() < kMostSiblings && is_sibling(first) && add_product()) {
    }
    groups_.front().norm_weights = norm_weights_.span();
    // Above the level `run`, a mix would keep the experts from the GEMV kernels.
    if (!add_gate() && !lowering.builder.is_pinned()) add_mix();
  }

  // The library takes a bias for each expert only in a gate or a mix.
  [[nodiscard]] bool is_valid() const {
    const auto has_bias = [](const anygemm_problem& problem) { return problem.bias != ANYGEMM_BIAS_NONE; };
    return (request_.fusion.flags & ANYGEMM_FUSION_EXPERT_BIASES) == 0 ||
           (groups_.front().result.bytes != 0 && std::ranges::all_of(request_.problems, has_bias));
  }

  // Adds the command, and returns the index of the first node that it leaves.
  size_t finish() {
    const std::shared_ptr<CachedPlan> plan = lowering_.builder.plan(request_);
    if (plan && request_.next && plan->usual().info.packed.packing != 0) {
      const anygemm_plan_info& info = plan->usual().info;
      anygemm_span& result = groups_.front().result;
      if (result.bytes < info.packed_bytes || result.address % kWideAlignment != 0)
        result = lowering_.builder.scratch(ScratchUse::packed_activations, info.packed_bytes).span();
      lowering_.packed = {graph_.nodes()[end_], info.packed, result};
    }
    lowering_.builder.add(plan, groups_);
    return end_;
  }

 private:
  [[nodiscard]] bool is_sibling(const ggml_tensor* first) const {
    const ggml_tensor* node = graph_.at(end_, first->op);
    return node != nullptr && node->src[1] == first->src[1] && node->src[2] == first->src[2] &&
           (!is_routed(node) || node->src[0]->ne[2] == first->src[0]->ne[2]) && is_linear(node);
  }

  // Whether no product so far touches the range. ggml gives a node the memory of tensors that the unfused
  // nodes would have finished with.
  [[nodiscard]] bool is_untouched(const Range& range) const {
    return !range.overlaps(norm_weights_) &&
           std::ranges::none_of(groups_, [&](const anygemm_operands& group) {
             return std::ranges::any_of(
                 std::array{group.a, group.b, group.c, group.d, group.bias, group.ids},
                 [&](const anygemm_span& span) { return range.overlaps(Range::of(span)); });
           });
  }

  [[nodiscard]] bool reads_an_output(const anygemm_operands& operands) const {
    return std::ranges::any_of(groups_, [&](const anygemm_operands& group) {
      return std::ranges::any_of(
          std::array{operands.a, operands.c, operands.bias},
          [&](const anygemm_span& span) { return Range::of(group.d).overlaps(Range::of(span)); });
    });
  }

  // The table of the ADD_ID after a routed product, if that goes by the same ids.
  [[nodiscard]] const ggml_tensor* expert_biases_of(const ggml_tensor* node) const {
    const ggml_tensor* sum = graph_.at(end_ + 1, GGML_OP_ADD_ID);
    if (!takes_expert_biases_ || !is_routed(node) || sum == nullptr || sum->src[0] != node ||
        sum->src[2] != node->src[2] || !graph_.is_private(node))
      return nullptr;
    const View table(sum->src[1]);
    const bool fits =
        table.is_contiguous() &&
        table.extent == std::array<uint64_t, 4>{View(node).extent[0], View(node->src[0]).extent[2], 1, 1} &&
        !table.range().overlaps(View(node).range());
    return fits ? sum->src[1] : nullptr;
  }

  bool add_product() {
    const ggml_tensor* node = graph_.nodes()[end_];
    Call call = call_of(lowering_, node, View(node->src[0]), b_);
    if (lowering_.packed && lowering_.packed->reader == node) {
      call.problem.b = lowering_.packed->matrix;
      call.operands.b = lowering_.packed->memory;
    }
    Call with_sum = call;
    size_t additions = fuse_additions(lowering_, end_, with_sum);
    if (Range::of(with_sum.operands.d).overlaps(norm_weights_)) additions = 0;
    if (additions != 0) call = with_sum;
    if (const ggml_tensor* biases = expert_biases_of(node)) {
      call.problem.bias = ANYGEMM_BIAS_PER_ROW;
      call.operands.bias = View(biases).range().span();
      request_.fusion.flags |= ANYGEMM_FUSION_EXPERT_BIASES;
      additions = 1;
    }
    if (!groups_.empty() && (!is_untouched(Range::of(call.operands.d)) || reads_an_output(call.operands)))
      return false;
    request_.problems.push_back(call.problem);
    groups_.push_back(call.operands);
    end_ += 1 + additions;
    outputs_.push_back(graph_.nodes()[end_ - 1]);
    return true;
  }

  bool add_gate() {
    const ggml_tensor* glu = graph_.at(end_, GGML_OP_GLU);
    const std::optional<uint32_t> gate = glu != nullptr ? gate_of(glu) : std::nullopt;
    if (!gate || outputs_.size() != 2 ||
        !std::ranges::is_permutation(outputs_, std::span(glu->src).first(2)) || !ggml_is_contiguous(glu) ||
        !is_untouched(View(glu).range())) {
      return false;
    }
    for (size_t side = 0; side < 2; ++side) {
      if (!graph_.is_private(outputs_[side]) || request_.problems[side].beta != 0) return false;
    }
    if (glu->src[0] != outputs_[0]) {
      std::swap(request_.problems[0], request_.problems[1]);
      std::swap(groups_[0], groups_[1]);
      groups_.front().norm_weights = norm_weights_.span();
    }
    request_.fusion.gate = *gate;
    if (gate == ANYGEMM_GATE_SWIGLU_CLAMPED) {
      request_.fusion.gate_slope = float_parameter(glu, kGateSlope);
      request_.fusion.gate_limit = float_parameter(glu, kGateLimit);
    }
    groups_.front().result = View(glu).range().span();
    ++end_;
    const ggml_tensor* down = graph_.at(end_, GGML_OP_MUL_MAT);
    if (down != nullptr && request_.problems[0].experts == 0 && down->src[1] == glu &&
        graph_.is_private(glu) && is_linear(down))
      request_.next = call_of(lowering_, down, View(down->src[0]), View(glu)).problem;
    return true;
  }

  void add_mix() {
    const std::optional<ExpertMix> mix = expert_mix_at(graph_, end_);
    if (!mix || outputs_.size() != 1 || request_.problems[0].experts == 0 || mix->experts != outputs_[0] ||
        !graph_.is_private(mix->experts) || request_.fusion.norm != ANYGEMM_NORM_NONE) {
      return;
    }
    const Range result = mix->result.range();
    const Range products = Range::of(groups_.front().d);
    if (!is_untouched(result) || result.overlaps(mix->weights.range()) ||
        !is_in_place_or_apart(mix->residual, mix->result) || products.overlaps(mix->weights.range()) ||
        products.overlaps(mix->residual.range())) {
      return;
    }
    request_.fusion.flags |=
        ANYGEMM_FUSION_MIX_EXPERTS | (mix->residual.elements() != 0 ? ANYGEMM_FUSION_WITH_RESIDUAL : 0);
    groups_.front().expert_weights = mix->weights.range().span();
    groups_.front().residual = mix->residual.range().span();
    groups_.front().result = result.span();
    end_ += mix->nodes;
  }

  Lowering& lowering_;
  const Graph& graph_;
  size_t end_;
  bool takes_expert_biases_;
  View b_;
  Range norm_weights_;
  FusionRequest request_;
  std::vector<anygemm_operands> groups_;
  std::vector<const ggml_tensor*> outputs_;
};

}  // namespace

// The norm gets no command, and each product that reads it computes it for itself.
size_t leave_norm_to_products(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const Norm norm = norm_at(graph, index);
  const size_t count = norm.result != norm.node ? 2 : 1;
  const View source(norm.node->src[0]);
  const float epsilon = float_parameter(norm.node, 0);
  if (source.type != GGML_TYPE_F32 || !source.is_contiguous() || !ggml_is_contiguous(norm.result) ||
      norm.weights.address % kWideAlignment != 0 || !is_plain_number(epsilon)) {
    return 0;
  }
  const std::optional<size_t> last = last_reader(graph, index + count, norm.result);
  if (!last) return 0;
  for (size_t later = index + count; later <= *last; ++later) {
    const Range written = View(graph.nodes()[later]).range();
    if (written.overlaps(source.range()) || written.overlaps(norm.weights.range())) return 0;
  }
  lowering.norms.emplace(norm.result, norm);
  return count;
}

size_t fuse_linear(Lowering& lowering, size_t index) {
  if (!is_linear(lowering.graph.nodes()[index])) return 0;
  Layer layer(lowering, index, true);
  return (layer.is_valid() ? layer.finish() : Layer(lowering, index, false).finish()) - index;
}

}  // namespace anygemm::plugin
