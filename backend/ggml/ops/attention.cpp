// FLASH_ATTN_EXT, which becomes the library's attention.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

// The limits of anygemm_attention.h.
constexpr uint64_t kMostLength = uint64_t{1} << 28U;
constexpr uint64_t kMostHeads = 65535;
constexpr uint64_t kMostHeadDim = 1024;
constexpr double kLargestFactor = 1e37;
constexpr double kLargestCap = 1e6;

// All but the output have the axes element, row, head and batch. The output has its heads before its rows.
struct Tensors {
  explicit Tensors(const ggml_tensor* node)
      : q(node->src[0]),
        k(node->src[1]),
        v(node->src[2]),
        mask(optional_view(node->src[3])),
        sinks(optional_view(node->src[4])),
        output(node) {}

  View q, k, v, mask, sinks, output;
};

bool can_be_described(const View& view) {
  const uint64_t block_bytes = ggml_type_size(view.type);
  return is_cache_type(view.type) && view.address % std::gcd(block_bytes, uint64_t{4}) == 0 &&
         std::ranges::all_of(view.stride, [&](uint64_t stride) { return stride % block_bytes == 0; }) &&
         (is_float(view.type) || view.has_rows());
}

// An axis of one entry has a stride of zero, which repeats it for all heads or batches.
anygemm_tensor described(const View& view, size_t row_axis = 1, size_t head_axis = 2) {
  const auto stride = [&](size_t axis) {
    return view.extent.at(axis) > 1 ? view.stride_in_elements(axis) : 0;
  };
  return {.type = library_type(view.type).value_or(ANYGEMM_F32),
          .element_stride = view.stride[0] / ggml_type_size(view.type),
          .row_stride = stride(row_axis),
          .head_stride = stride(head_axis),
          .batch_stride = stride(3)};
}

// It holds no address, so all layers of a model have the same one.
anygemm_attention attention_of(const ggml_tensor* node, const Tensors& tensors) {
  const auto& [q, k, v, mask, sinks, output] = tensors;
  anygemm_attention attention =
      anygemm_attention_init(ANYGEMM_F32, q.extent[1], k.extent[1], q.extent[2],
                             std::max(k.extent[2], v.extent[2]), k.extent[0], v.extent[0]);
  attention.batches = q.extent[3];
  attention.q = described(q);
  attention.k = described(k);
  attention.v = described(v);
  attention.output = described(output, 2, 1);
  attention.scale = float_parameter(node, 0);
  // ggml takes a cap of either sign, with the same result.
  attention.soft_cap = std::abs(float_parameter(node, 2));
  // ggml's CPU backend, too, rounds the queries for such caches.
  attention.narrowing = ANYGEMM_NARROW_TO_F16 | ANYGEMM_NARROW_TO_BF16;
  if (node->src[3] != nullptr) {
    attention.flags |= ANYGEMM_ATTENTION_WITH_MASK;
    attention.mask = described(mask);
    attention.mask_heads = mask.extent[2];
    attention.mask_batches = mask.extent[3];
    // ggml's ALiBi only multiplies the mask.
    attention.max_bias = std::max(float_parameter(node, 1), 0.0F);
  }
  if (node->src[4] != nullptr) attention.flags |= ANYGEMM_ATTENTION_WITH_SINKS;
  return attention;
}

bool is_within_limits(const anygemm_attention& attention) {
  const double scale = std::abs(attention.scale);
  return std::max({attention.batches, attention.queries, attention.keys}) <= kMostLength &&
         attention.heads <= kMostHeads && attention.key_heads != 0 &&
         attention.heads % attention.key_heads == 0 && attention.key_dim != 0 &&
         std::max(attention.key_dim, attention.value_dim) <= kMostHeadDim && scale <= kLargestFactor &&
         attention.max_bias <= kLargestFactor && attention.soft_cap <= kLargestCap &&
         (attention.soft_cap == 0 || std::max(scale, 1.0) / attention.soft_cap <= kLargestFactor);
}

bool suits_as_cache(const View& view, const anygemm_attention& attention) {
  return can_be_described(view) && view.extent[1] == attention.keys &&
         (view.extent[2] == attention.key_heads || view.extent[2] == 1) &&
         (view.extent[3] == attention.batches || view.extent[3] == 1);
}

// It may have more rows than there are queries.
bool suits_as_mask(const View& view, const anygemm_attention& attention) {
  return is_float(view.type) && can_be_described(view) && view.extent[0] == attention.keys &&
         view.extent[1] >= attention.queries && view.extent[2] != 0 && view.extent[2] <= attention.heads &&
         view.extent[3] != 0 && view.extent[3] <= attention.batches;
}

}  // namespace

bool supports_attention(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const Tensors tensors(node);
  const auto& [q, k, v, mask, sinks, output] = tensors;
  const anygemm_attention attention = attention_of(node, tensors);
  return is_within_limits(attention) && is_float(q.type) && can_be_described(q) &&
         suits_as_cache(k, attention) && suits_as_cache(v, attention) && is_float(output.type) &&
         can_be_described(output) && output.is_contiguous() &&
         (node->src[3] == nullptr || suits_as_mask(mask, attention)) && sinks.type == GGML_TYPE_F32 &&
         (node->src[4] == nullptr || sinks.has_rows(sizeof(float)));
}

size_t lower_attention(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const Tensors tensors(node);
  anygemm_attention attention = attention_of(node, tensors);
  attention.determinism = lowering.determinism;
  anygemm_operands operands = anygemm_operands_init();
  operands.a = tensors.q.range().span();
  operands.b = tensors.k.range().span();
  operands.c = tensors.v.range().span();
  operands.d = tensors.output.range().span();
  operands.mask = tensors.mask.range().span();
  operands.sinks = tensors.sinks.range().span();
  lowering.builder.add(lowering.builder.plan(attention), {operands});
  return 1;
}

}  // namespace anygemm::plugin
