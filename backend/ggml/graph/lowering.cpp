#include "backend/ggml/graph/lowering.h"

#include <algorithm>
#include <span>
#include <string>

namespace anygemm::plugin {
namespace {

enum class Kind { unknown, product, map, copy, indexed_rows, norm, rope, softmax, sort, attention };

Kind kind_of(const ggml_tensor* node) {
  switch (node->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
      return Kind::product;
    case GGML_OP_ADD:
    case GGML_OP_SUB:
    case GGML_OP_MUL:
    case GGML_OP_DIV:
    case GGML_OP_SCALE:
    case GGML_OP_CLAMP:
    case GGML_OP_UNARY:
    case GGML_OP_GLU:
    case GGML_OP_REPEAT:
      return Kind::map;
    case GGML_OP_CPY:
    case GGML_OP_CONT:
    case GGML_OP_DUP:
      return Kind::copy;
    case GGML_OP_GET_ROWS:
    case GGML_OP_SET_ROWS:
      return Kind::indexed_rows;
    case GGML_OP_RMS_NORM:
    case GGML_OP_NORM:
    case GGML_OP_SUM_ROWS:
      return Kind::norm;
    case GGML_OP_ROPE:
      return Kind::rope;
    case GGML_OP_SOFT_MAX:
      return Kind::softmax;
    case GGML_OP_ARGSORT:
      return Kind::sort;
    case GGML_OP_FLASH_ATTN_EXT:
      return Kind::attention;
    default:
      return Kind::unknown;
  }
}

// Later versions of ggml give operations further operands, which must not be ignored.
bool has_only_known_operands(const ggml_tensor* node, Kind kind) {
  size_t known = 3;
  if (kind == Kind::map || kind == Kind::copy || node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_GET_ROWS)
    known = 2;
  if (kind == Kind::norm || kind == Kind::sort) known = 1;
  if (kind == Kind::attention) known = 5;
  return std::ranges::all_of(std::span(node->src).subspan(known),
                             [](const ggml_tensor* source) { return source == nullptr; });
}

size_t lower_node(Lowering& lowering, size_t index) {
  switch (kind_of(lowering.graph.nodes()[index])) {
    case Kind::product: {
      const size_t lowered = lower_value_product(lowering, index);
      return lowered != 0 ? lowered : lower_product(lowering, index);
    }
    case Kind::map: {
      const size_t fused = fuse_expert_mix(lowering, index);
      return fused != 0 ? fused : lower_map(lowering, index);
    }
    case Kind::copy:
      return lower_copy(lowering, index);
    case Kind::indexed_rows:
      return lower_indexed_rows(lowering, index);
    case Kind::norm:
      return lower_norm(lowering, index);
    case Kind::rope:
      return lower_rope(lowering, index);
    case Kind::softmax: {
      size_t fused = fuse_router(lowering, index);
      if (fused == 0) fused = fuse_value_product(lowering, index);
      return fused != 0 ? fused : lower_softmax(lowering, index);
    }
    case Kind::sort:
      return lower_sort(lowering, index);
    default:
      return lower_attention(lowering, index);
  }
}

[[noreturn]] void refuse(const ggml_tensor* node, const char* fault) {
  const std::string message = std::string(ggml_op_desc(node)) + " for " + ggml_get_name(node) + fault;
  throw Error(ANYGEMM_UNSUPPORTED, message.c_str());
}

}  // namespace

bool is_addressable(const ggml_tensor* node) {
  const auto fits = [](const ggml_tensor* tensor) {
    return tensor == nullptr ||
           (ggml_nbytes(tensor) <= UINT32_MAX - 0xffff && tensor->ne[0] <= INT32_MAX / 4);
  };
  return fits(node) && std::ranges::all_of(node->src, fits);
}

bool supports(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  if (is_idle(node)) return true;
  const Kind kind = kind_of(node);
  if (!has_only_known_operands(node, kind) || (kind != Kind::product && !is_addressable(node))) return false;
  switch (kind) {
    case Kind::product:
      return supports_product(node);
    case Kind::map:
      return supports_map(node);
    case Kind::copy:
      return supports_copy(node);
    case Kind::indexed_rows:
      return supports_indexed_rows(node);
    case Kind::norm:
      return supports_norm(node);
    case Kind::rope:
      return supports_rope(node);
    case Kind::softmax:
      return supports_softmax(node);
    case Kind::sort:
      return supports_sort(node);
    case Kind::attention:
      return supports_attention(node, facts);
    default:
      return false;
  }
}

Program lower(Lowering& lowering) {
  // The order of every weight is settled before any step relies on it.
  for (const ggml_tensor* node : lowering.graph.nodes()) {
    if (!supports(node, lowering.builder.facts()))
      refuse(node, " is not supported with these types and shapes");
    const auto use = [&](const ggml_tensor* tensor, bool may_be_packed) {
      if (tensor == nullptr || ggml_is_empty(tensor)) return;
      const Storage* storage = Storage::of(tensor);
      if (storage == nullptr || storage->gpu.get() != &lowering.gpu)
        refuse(node, " has a tensor that is not in this device's memory");
      if (!may_be_packed || !lowering.weights.is_as_packed(tensor)) lowering.weights.keep_plain(tensor);
    };
    use(node, false);
    use(node->src[0], kind_of(node) == Kind::product && reads_packed_weights(node));
    for (const ggml_tensor* source : std::span(node->src).subspan(1)) use(source, false);
  }
  for (size_t index = 0; index < lowering.graph.nodes().size();) index += lower_node(lowering, index);
  return lowering.builder.finish();
}

}  // namespace anygemm::plugin
