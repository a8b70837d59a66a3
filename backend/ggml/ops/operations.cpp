#include "backend/ggml/ops/operations.h"

#include "backend/ggml/kernels/interfaces/map.h"
#include "backend/ggml/kernels/interfaces/move_rows.h"
#include "backend/ggml/kernels/interfaces/norm.h"

namespace anygemm::plugin {
namespace {

// clang-format off
constexpr auto kOperations = std::to_array<Operation>({
    // key             sources  supports               lower               variant, fusions, is_in_library
    {GGML_OP_MUL_MAT,        2, supports_gemm,         lower_gemm,         0, {skip_masked_values, transform_by_hadamard, fuse_linear}, true},
    {GGML_OP_MUL_MAT_ID,     3, supports_gemm,         lower_gemm,         0, {fuse_linear}, true},
    {GGML_OP_FLASH_ATTN_EXT, 5, supports_attention,    lower_attention,    0, {}, true},
    {GGML_OP_SOFT_MAX,       3, supports_softmax,      lower_softmax,      0, {fuse_router, fuse_softmax_and_values}},
    {GGML_OP_ROPE,           3, supports_rope,         lower_rope},
    {GGML_OP_ARGSORT,        1, supports_sort,         lower_sort},
    {GGML_OP_RMS_NORM,       1, supports_norm,         lower_norm,         NormKernel::ROOT_MEAN_SQUARE, {fuse_norm_and_rope, leave_norm_to_products}},
    {GGML_OP_NORM,           1, supports_norm,         lower_norm,         NormKernel::STANDARDISE},
    {GGML_OP_SUM_ROWS,       1, supports_norm,         lower_norm,         NormKernel::SUM},

    {GGML_OP_CPY,            2, supports_copy,         lower_copy},
    {GGML_OP_CONT,           1, supports_copy,         lower_copy},
    {GGML_OP_DUP,            1, supports_copy,         lower_copy},
    {GGML_OP_REPEAT,         1, supports_map,          lower_repeat},
    {GGML_OP_GET_ROWS,       2, supports_indexed_rows, lower_indexed_rows, MoveRowsKernel::GATHER},
    {GGML_OP_SET_ROWS,       3, supports_indexed_rows, lower_indexed_rows, MoveRowsKernel::SCATTER},

    // The variant of an elementwise operation is one of kernels/interfaces/map_functions.h.
    {GGML_OP_ADD,            2, supports_map,          lower_map,          MapKernel::ADD},
    {GGML_OP_SUB,            2, supports_map,          lower_map,          MapKernel::SUBTRACT},
    {GGML_OP_MUL,            2, supports_map,          lower_map,          MapKernel::MULTIPLY, {fuse_expert_mix}},
    {GGML_OP_DIV,            2, supports_map,          lower_map,          MapKernel::DIVIDE},
    {GGML_OP_SCALE,          1, supports_map,          lower_scale,        MapKernel::AFFINE},
    {GGML_OP_CLAMP,          1, supports_map,          lower_map,          MapKernel::CLAMP},
    {GGML_UNARY_OP_RELU,     1, supports_map,          lower_map,          MapKernel::RELU},
    {GGML_UNARY_OP_SILU,     1, supports_map,          lower_map,          MapKernel::SILU},
    {GGML_UNARY_OP_GELU,     1, supports_map,          lower_map,          MapKernel::GELU},
    {GGML_UNARY_OP_SIGMOID,  1, supports_map,          lower_map,          MapKernel::SIGMOID},
    {GGML_UNARY_OP_TANH,     1, supports_map,          lower_map,          MapKernel::TANH},
    {GGML_GLU_OP_REGLU,      2, supports_map,          lower_map,          MapKernel::REGLU},
    {GGML_GLU_OP_SWIGLU,     2, supports_map,          lower_map,          MapKernel::SWIGLU},
    {GGML_GLU_OP_GEGLU,      2, supports_map,          lower_map,          MapKernel::GEGLU},
});
// clang-format on

}  // namespace

const Operation* operation_of(const ggml_tensor* node) {
  for (const Operation& row : kOperations) {
    if (row.key.op == node->op && (row.key.member < 0 || row.key.member == node->op_params[0])) return &row;
  }
  return nullptr;
}

}  // namespace anygemm::plugin
