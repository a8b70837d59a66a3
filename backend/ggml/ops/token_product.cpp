// The MUL_MATs whose k runs over tokens or cells: attention's values without FLASH_ATTN_EXT, and the pooling
// of embeddings. A GEMM's order along k would let other sequences change their bits.
#include "backend/ggml/kernels/interfaces/token_product.h"

#include "backend/ggml/ops/operations.h"
#include "backend/ggml/ops/teams.h"

namespace anygemm::plugin {
namespace {

// Each term takes about as long as moving so many bytes.
constexpr uint64_t kTermBytes = 48;

bool sums_over_tokens(const ggml_tensor* node) {
  const ggml_tensor* a = node->src[0];
  if (a->op == GGML_OP_CONT) a = a->src[0];
  const bool is_transposed = a->op == GGML_OP_TRANSPOSE && a->view_src->op != GGML_OP_NONE;
  return is_transposed || node->src[1]->op == GGML_OP_SOFT_MAX;
}

}  // namespace

size_t multiply_over_tokens(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View a(node->src[0]);
  if (!builder.is_pinned() || !is_float(a.type) || a.elements() == 0 || !sums_over_tokens(node)) return 0;
  if (!is_addressable(node) || ggml_nbytes(node) > INT32_MAX)
    throw Error(ANYGEMM_UNSUPPORTED,
                "a MUL_MAT over so many tokens cannot keep the level; use flash attention");
  const View b(node->src[1]);
  const View target(node);
  constexpr uint64_t kTeam = 32;
  builder.add("token_product_portable",
              TokenProductKernel{.TEAM = kTeam, .A_TYPE = type_constant(a), .B_TYPE = type_constant(b)},
              {.extent = {target.extent[0], target.extent[1], target.extent[2]},
               .count = target.elements(),
               .target = target.address,
               .sharers = {b.extent[2] / a.extent[2], b.extent[3] / a.extent[3]},
               .a = a,
               .b = b,
               .a_stride = a.stride[0],
               .b_stride = b.stride[0],
               .k = a.extent[0]},
              builder.memory_bound(divide_up(target.elements(), kThreads / kTeam),
                                   target.elements() * a.extent[0] * kTermBytes,
                                   6 * divide_up(a.extent[0], kTeam) + Teams::kReductionIterations),
              {a.range(), b.range()}, {target.range()});
  return 1;
}

}  // namespace anygemm::plugin
