// Which level of determinism each node can keep. docs/llama.md lists them.
#include <algorithm>
#include <cmath>

#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

// Beside the elementwise operations, whose functions decide. These have portable definitions, or only move
// bits.
constexpr auto kPortableOperations = std::to_array<std::string_view>(
    {"MUL_MAT",  "MUL_MAT_ID", "FLASH_ATTN_EXT", "SOFT_MAX", "ROPE",           "ROPE_BACK",
     "ARGSORT",  "ADD_ID",     "RMS_NORM",       "NORM",     "L2_NORM",        "SUM_ROWS",
     "MEAN",     "CPY",        "CONT",           "DUP",      "REPEAT",         "CONCAT",
     "SET",      "ACC",        "SCALE",          "PAD",      "PAD_REFLECT_1D", "ROLL",
     "GET_ROWS", "SET_ROWS"});
// These compute each token with the same instructions, whatever else is in the batch.
constexpr auto kBatchOperations = std::to_array<std::string_view>(
    {"GATED_DELTA_NET", "SSM_SCAN", "GATED_LINEAR_ATTN", "RWKV_WKV6", "RWKV_WKV7", "SSM_CONV", "ARGMAX",
     "IM2COL", "IM2COL_3D", "POOL_1D", "POOL_2D", "UPSCALE"});

bool has_portable_conversion(const ggml_tensor* node) {
  const ggml_type source = node->src[0]->type;
  if (source == node->type && node->op != GGML_OP_GET_ROWS) return true;
  return (is_cache_type(source) || source == GGML_TYPE_I32) &&
         (is_cache_type(node->type) || node->type == source);
}

}  // namespace

uint32_t highest_level(const ggml_tensor* node) {
  const Operation& operation = *operation_of(node);
  const auto is_among = [&](const auto& names) { return std::ranges::count(names, operation.name) != 0; };
  if (operation.lower == lower_map)
    return is_portable_function(operation.variant) ? ANYGEMM_DETERMINISM_PORTABLE : ANYGEMM_DETERMINISM_BATCH;
  if (is_among(kBatchOperations)) return ANYGEMM_DETERMINISM_BATCH;
  if (!is_among(kPortableOperations)) return ANYGEMM_DETERMINISM_RUN;
  if (operation.lower == lower_norm &&
      (float_parameter(node, 0) < 0 || !std::isfinite(float_parameter(node, 0))))
    return ANYGEMM_DETERMINISM_RUN;
  const bool converts = operation.lower == lower_copy || operation.lower == lower_indexed_rows;
  return converts && !has_portable_conversion(node) ? ANYGEMM_DETERMINISM_BATCH
                                                    : ANYGEMM_DETERMINISM_PORTABLE;
}

}  // namespace anygemm::plugin
