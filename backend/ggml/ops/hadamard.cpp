// MUL_MAT by a Hadamard matrix, with which llama.cpp rotates the queries, keys and values of a quantized
// cache.
#include "backend/ggml/kernels/interfaces/hadamard.h"

#include <bit>
#include <cmath>

#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr int kHint = 1;  // Among MUL_MAT's parameters.
constexpr uint64_t kButterflyIterations = 8;

}  // namespace

bool has_hadamard_hint(const ggml_tensor* node) {
  return node->op == GGML_OP_MUL_MAT && node->op_params[kHint] == GGML_HINT_SRC0_IS_HADAMARD;
}

// As ggml's own backends do, this trusts the hint and does not read the matrix.
size_t transform_by_hadamard(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[1]);
  const View target(node);
  const uint64_t length = source.extent[0];
  if (!has_hadamard_hint(node) || lowering.builder.is_pinned()) return 0;
  if (source.extent != target.extent || !std::has_single_bit(length) || length / 4 > kThreads ||
      !source.is_contiguous() || !source.has_quads() || !target.has_quads() || target.bytes() > INT32_MAX) {
    return 0;
  }
  Builder& builder = lowering.builder;
  const uint64_t quads = source.elements() / 4;
  builder.add("hadamard", HadamardKernel{.SOURCE_TYPE = type_constant(source)},
              {.source = source.address,
               .target = target.address,
               .quad_count = quads,
               .row_quads = length / 4,
               .scale = 1 / std::sqrt(static_cast<float>(length))},
              builder.memory_bound(divide_up(quads, kThreads), 2 * target.bytes(), kButterflyIterations),
              {source.range()}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
