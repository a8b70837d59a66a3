#include "backend/ggml/ops/gemm_problems.h"

#include <numeric>

namespace anygemm::plugin {
namespace {

// Where ggml_prec_set_src keeps how far the activations may be narrowed, and two of its values. ggml that
// lacks the call leaves the word zero. The setting for the accumulators is ignored, since they are always
// f32.
constexpr int kActivationPrecision = 3;
constexpr int32_t kPrecisionBf16 = 15;
constexpr int32_t kPrecisionF16 = 20;

}  // namespace

// What ggml's CPU backend rounds to, and f16 for matrix units.
uint64_t usual_narrowing(ggml_type weights) {
  if (weights == GGML_TYPE_F32) return 0;
  if (weights == GGML_TYPE_BF16) return ANYGEMM_NARROW_TO_BF16;
  return weights == GGML_TYPE_F16 ? ANYGEMM_NARROW_TO_F16 : ANYGEMM_NARROW_TO_F16 | ANYGEMM_NARROW_TO_INT8;
}

uint64_t narrowing_of(const ggml_tensor* node) {
  const int32_t precision = node->op_params[kActivationPrecision];
  const uint64_t usual = usual_narrowing(node->src[0]->type);
  if (precision == 0 || precision > kPrecisionF16) return usual;
  uint64_t allowed = precision >= kPrecisionBf16 ? ANYGEMM_NARROW_TO_BF16 : 0;
  if (precision == kPrecisionF16) allowed |= ANYGEMM_NARROW_TO_F16;
  return usual & allowed;
}

std::optional<anygemm_matrix> as_left(const View& view) {
  const std::optional<anygemm_type> type = library_type(view.type);
  const uint64_t block_bytes = ggml_type_size(view.type);
  if (!type || view.address % std::gcd(block_bytes, uint64_t{16}) != 0) return std::nullopt;
  for (const uint64_t stride : view.stride) {
    if (stride % block_bytes != 0) return std::nullopt;
  }
  const bool is_row_major = view.stride[0] == block_bytes;
  if (!is_row_major && (view.stride[1] != block_bytes || ggml_is_quantized(view.type))) return std::nullopt;
  const uint64_t leading_dimension = view.stride_in_elements(is_row_major ? 1 : 0);
  if (leading_dimension < view.extent.at(is_row_major ? 0 : 1)) return std::nullopt;
  return anygemm_matrix{
      .type = *type,
      .layout = static_cast<uint32_t>(is_row_major ? ANYGEMM_ROW_MAJOR : ANYGEMM_COLUMN_MAJOR),
      .leading_dimension = leading_dimension,
      .batch_stride = {view.extent[2] > 1 ? view.stride_in_elements(2) : 0,
                       view.extent[3] > 1 ? view.stride_in_elements(3) : 0},
      .batch_divisor = {1, 1}};
}

std::optional<anygemm_matrix> as_right(const View& view) {
  std::optional<anygemm_matrix> matrix = as_left(view);
  if (matrix) matrix->layout = matrix->layout == ANYGEMM_ROW_MAJOR ? ANYGEMM_COLUMN_MAJOR : ANYGEMM_ROW_MAJOR;
  return matrix;
}

anygemm_problem gemm_problem(const View& a, const View& b, const View& d) {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, a.extent[1], b.extent[1], a.extent[0]);
  problem.a = as_left(a).value();
  problem.b = as_right(b).value();
  problem.d = as_right(d).value();
  for (size_t axis = 0; axis < 2; ++axis) {
    problem.batch_count[axis] = b.extent.at(axis + 2);
    if (a.extent.at(axis + 2) > 1)
      problem.a.batch_divisor[axis] = b.extent.at(axis + 2) / a.extent.at(axis + 2);
  }
  return problem;
}

anygemm_problem routed_problem(const View& a, const View& b, const View& ids, const View& d) {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, a.extent[1], 1, a.extent[0]);
  problem.a = as_left(a).value();
  problem.b.type = library_type(b.type).value();
  problem.b.layout = problem.d.layout = ANYGEMM_COLUMN_MAJOR;
  problem.experts = a.extent[2];
  problem.b_period = b.extent[1];
  for (size_t axis = 0; axis < 2; ++axis) {
    problem.batch_count[axis] = ids.extent.at(axis);
    problem.id_stride[axis] = ids.stride_in_elements(axis);
    problem.b.batch_stride[axis] = b.stride_in_elements(axis + 1);
    problem.d.batch_stride[axis] = d.stride_in_elements(axis + 1);
  }
  return problem;
}

}  // namespace anygemm::plugin
