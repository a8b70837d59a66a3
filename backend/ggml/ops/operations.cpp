#include "backend/ggml/ops/operations.h"

#include <algorithm>

#include "backend/ggml/kernels/interfaces/long_rows.h"
#include "backend/ggml/kernels/interfaces/map.h"
#include "backend/ggml/kernels/interfaces/move_rows.h"
#include "backend/ggml/kernels/interfaces/norm.h"
#include "backend/ggml/kernels/interfaces/recurrence.h"

namespace anygemm::plugin {
namespace {

// clang-format off
constexpr auto kOperations = std::to_array<Operation>({
    // name          sources  supports               lower               variant, fusions, has_wide_sizes
    {"MUL_MAT",            2, supports_gemm,         lower_gemm,         0, {multiply_over_tokens, skip_masked_values, transform_by_hadamard, fuse_linear}, true},
    {"MUL_MAT_ID",         3, supports_gemm,         lower_gemm,         0, {fuse_linear}, true},
    {"OUT_PROD",           2, supports_outer_product, lower_outer_product},
    {"FLASH_ATTN_EXT",     5, supports_attention,    lower_attention,    0, {}, true},
    {"LIGHTNING_INDEXER",  4, supports_indexer,      lower_indexer},
    {"TOP_K_MASK",         5, supports_sparse_mask,  lower_sparse_mask},
    {"SOFT_MAX",           3, supports_softmax,      lower_softmax,      0, {fuse_router, fuse_softmax_and_values}},
    {"ROPE",               3, supports_rope,         lower_rope},
    {"ROPE_BACK",          3, supports_rope,         lower_rope},
    {"ARGSORT",            1, supports_sort,         lower_sort,         0, {fuse_router_of_logits}},
    {"TOP_K",              1, supports_top_k,        lower_top_k},
    {"ADD_ID",             3, supports_add_id,       lower_add_id},

    {"RMS_NORM",           1, supports_norm,         lower_norm,         NormKernel::ROOT_MEAN_SQUARE, {fuse_norm_and_rope, leave_norm_to_products}},
    {"NORM",               1, supports_norm,         lower_norm,         NormKernel::STANDARDISE},
    {"L2_NORM",            1, supports_norm,         lower_norm,         NormKernel::UNIT_LENGTH},
    {"SUM_ROWS",           1, supports_norm,         lower_norm,         NormKernel::SUM},
    {"MEAN",               1, supports_norm,         lower_norm,         NormKernel::MEAN},
    {"ARGMAX",             1, supports_norm,         lower_norm,         NormKernel::LAST_MAXIMUM},
    {"GROUP_NORM",         1, supports_long_rows,    lower_long_rows,    LongRowsKernel::STANDARDISE},
    {"SUM",                1, supports_long_rows,    lower_long_rows,    LongRowsKernel::TOTAL},
    {"CUMSUM",             1, supports_cumulative_sum, lower_cumulative_sum},
    {"SOLVE_TRI",          2, supports_solve,        lower_solve},

    {"GATED_DELTA_NET",   10, supports_recurrence,   lower_recurrence,   RecurrenceKernel::DELTA},
    {"SSM_SCAN",           7, supports_recurrence,   lower_recurrence,   RecurrenceKernel::MAMBA},
    {"GATED_LINEAR_ATTN",  5, supports_recurrence,   lower_recurrence,   RecurrenceKernel::GLA},
    {"RWKV_WKV6",          6, supports_recurrence,   lower_recurrence,   RecurrenceKernel::RWKV6},
    {"RWKV_WKV7",          7, supports_recurrence,   lower_recurrence,   RecurrenceKernel::RWKV7},
    {"SSM_CONV",           2, supports_short_convolution, lower_short_convolution},
    {"DSV4_HC_COMB",       3, supports_sinkhorn,     lower_sinkhorn},
    {"DSV4_HC_PRE",        2, supports_streams,      lower_merge_of_streams},
    {"DSV4_HC_POST",       4, supports_streams,      lower_update_of_streams},

    {"CONV_2D",            2, supports_convolution,  lower_convolution},
    {"CONV_2D_DW",         2, supports_convolution,  lower_convolution},
    {"CONV_3D",            2, supports_convolution,  lower_convolution},
    {"IM2COL",             2, supports_unfold,       lower_unfold,       0, {fuse_unfold_and_product}, true},
    {"IM2COL_3D",          2, supports_unfold,       lower_unfold,       0, {fuse_unfold_and_product}, true},
    {"COL2IM_1D",          1, supports_fold,         lower_fold},
    {"CONV_TRANSPOSE_1D",  2, supports_transposed_convolution, lower_transposed_convolution},
    {"CONV_TRANSPOSE_2D",  2, supports_transposed_convolution, lower_transposed_convolution},
    {"POOL_1D",            1, supports_pool,         lower_pool},
    {"POOL_2D",            1, supports_pool,         lower_pool},
    {"UPSCALE",            1, supports_resample,     lower_resample},

    {"CPY",                2, supports_copy,         lower_copy},
    {"CONT",               1, supports_copy,         lower_copy},
    {"DUP",                1, supports_copy,         lower_copy},
    {"REPEAT",             1, supports_same_bits,    lower_repeat},
    {"CONCAT",             2, supports_same_bits,    lower_concat,       0, {fuse_concat_and_convolution}},
    {"SET",                2, supports_same_bits,    lower_part,         MapKernel::IDENTITY},
    {"ACC",                2, supports_map,          lower_part,         MapKernel::ADD},
    {"PAD",                1, supports_shift,        lower_shift},
    {"PAD_REFLECT_1D",     1, supports_shift,        lower_shift},
    {"ROLL",               1, supports_shift,        lower_shift},
    {"GET_ROWS",           2, supports_indexed_rows, lower_indexed_rows, MoveRowsKernel::GATHER, {leave_state_to_recurrence}},
    {"SET_ROWS",           3, supports_indexed_rows, lower_indexed_rows, MoveRowsKernel::SCATTER},

    // The variant of an elementwise operation is one of kernels/interfaces/map_functions.h.
    {"ADD",                2, supports_map,          lower_map,          MapKernel::ADD},
    {"ADD1",               2, supports_map,          lower_map,          MapKernel::ADD},
    {"SUB",                2, supports_map,          lower_map,          MapKernel::SUBTRACT},
    {"MUL",                2, supports_map,          lower_map,          MapKernel::MULTIPLY, {fuse_expert_mix}},
    {"DIV",                2, supports_map,          lower_map,          MapKernel::DIVIDE},
    {"SCALE",              1, supports_map,          lower_scale,        MapKernel::AFFINE},
    {"CLAMP",              1, supports_map,          lower_map,          MapKernel::CLAMP},
    {"SQR",                1, supports_map,          lower_map,          MapKernel::SQUARE},
    {"SQRT",               1, supports_map,          lower_map,          MapKernel::SQUARE_ROOT},
    {"LOG",                1, supports_map,          lower_map,          MapKernel::LOG},
    {"SIN",                1, supports_map,          lower_map,          MapKernel::SINE},
    {"COS",                1, supports_map,          lower_map,          MapKernel::COSINE},
    {"LEAKY_RELU",         1, supports_map,          lower_map,          MapKernel::LEAKY_RELU},
    {"FILL",               1, supports_map,          lower_map,          MapKernel::FILL},
    {"ARANGE",             0, supports_map,          lower_map,          MapKernel::RANGE},
    {"TRI",                1, supports_map,          lower_map,          MapKernel::TRIANGLE},
    {"DIAG",               1, supports_map,          lower_map,          MapKernel::DIAGONAL},
    {"DIAG_MASK_INF",      1, supports_map,          lower_map,          MapKernel::CAUSAL_MASK},
    {"TIMESTEP_EMBEDDING", 1, supports_map,          lower_map,          MapKernel::TIMESTEP},
    {"ABS",                1, supports_map,          lower_map,          MapKernel::ABSOLUTE_VALUE},
    {"SGN",                1, supports_map,          lower_map,          MapKernel::SIGN},
    {"NEG",                1, supports_map,          lower_map,          MapKernel::NEGATE},
    {"STEP",               1, supports_map,          lower_map,          MapKernel::STEP},
    {"FLOOR",              1, supports_map,          lower_map,          MapKernel::FLOOR},
    {"CEIL",               1, supports_map,          lower_map,          MapKernel::CEIL},
    {"ROUND",              1, supports_map,          lower_map,          MapKernel::ROUND},
    {"TRUNC",              1, supports_map,          lower_map,          MapKernel::TRUNCATE},
    {"EXP",                1, supports_map,          lower_map,          MapKernel::EXP},
    {"EXPM1",              1, supports_map,          lower_map,          MapKernel::EXPM1},
    {"RELU",               1, supports_map,          lower_map,          MapKernel::RELU},
    {"ELU",                1, supports_map,          lower_map,          MapKernel::ELU},
    {"XIELU",              1, supports_map,          lower_map,          MapKernel::XIELU},
    {"SILU",               1, supports_map,          lower_map,          MapKernel::SILU, {fuse_function_and_product}},
    {"GELU",               1, supports_map,          lower_map,          MapKernel::GELU, {fuse_function_and_product}},
    {"GELU_ERF",           1, supports_map,          lower_map,          MapKernel::EXACT_GELU},
    {"GELU_QUICK",         1, supports_map,          lower_map,          MapKernel::QUICK_GELU},
    {"SIGMOID",            1, supports_map,          lower_map,          MapKernel::SIGMOID, {fuse_function_and_product}},
    {"HARDSIGMOID",        1, supports_map,          lower_map,          MapKernel::HARD_SIGMOID},
    {"HARDSWISH",          1, supports_map,          lower_map,          MapKernel::HARD_SWISH},
    {"SOFTPLUS",           1, supports_map,          lower_map,          MapKernel::SOFTPLUS, {fuse_function_and_product}},
    {"TANH",               1, supports_map,          lower_map,          MapKernel::TANH},
    {"REGLU",              2, supports_map,          lower_map,          MapKernel::REGLU},
    {"SWIGLU",             2, supports_map,          lower_map,          MapKernel::SWIGLU},
    {"SWIGLU_CLAMP",       2, supports_map,          lower_map,          MapKernel::LIMITED_SWIGLU},
    {"SWIGLU_OAI",         2, supports_map,          lower_map,          MapKernel::GPT_OSS_SWIGLU},
    {"GEGLU",              2, supports_map,          lower_map,          MapKernel::GEGLU},
    {"GEGLU_ERF",          2, supports_map,          lower_map,          MapKernel::EXACT_GEGLU},
    {"GEGLU_QUICK",        2, supports_map,          lower_map,          MapKernel::QUICK_GEGLU},
});
// clang-format on

// The rows of the members of one of ggml's enumerations.
template <typename Member, size_t Count>
std::array<const Operation*, Count> rows_of(const char* (*name_of)(Member)) {
  std::array<const Operation*, Count> rows{};
  for (size_t number = 0; number < Count; ++number) {
    const auto found = std::ranges::find(kOperations, std::string_view(name_of(static_cast<Member>(number))),
                                         &Operation::name);
    if (found != kOperations.end()) rows.at(number) = &*found;
  }
  return rows;
}

}  // namespace

const Operation* operation_of(const ggml_tensor* node) {
  static const auto kPlain = rows_of<ggml_op, GGML_OP_COUNT>(ggml_op_name);
  static const auto kUnary = rows_of<ggml_unary_op, GGML_UNARY_OP_COUNT>(ggml_unary_op_name);
  static const auto kGated = rows_of<ggml_glu_op, GGML_GLU_OP_COUNT>(ggml_glu_op_name);
  const auto row = [](const auto& rows, size_t number) {
    return number < rows.size() ? rows.at(number) : nullptr;
  };
  if (node->op == GGML_OP_UNARY) return row(kUnary, node->op_params[0]);
  return node->op == GGML_OP_GLU ? row(kGated, node->op_params[0]) : row(kPlain, node->op);
}

}  // namespace anygemm::plugin
