#include "host/tools/cli/synthetic_problem.h"

#include "host/core/arithmetic.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kDefaultGroupSize = 128;

Groups groups_of(const GemmFlags& options, Type a_type) {
  if (options.group_size && !is_groupwise(a_type))
    refuse("--group-size needs --a-format w4, w8, fp8_e4m3 or fp8_e5m2");
  if (options.zero_points && (!is_groupwise(a_type) || is_fp8(a_type)))
    refuse("--zero-points needs --a-format w4 or w8");
  if (options.group_rows && !is_fp8(a_type)) refuse("--group-rows needs --a-format fp8_e4m3 or fp8_e5m2");
  if (!is_groupwise(a_type)) return {};
  return {.size = options.group_size.value_or(kDefaultGroupSize),
          .scale_type = is_fp8(a_type) ? Type::f32 : Type::f16,
          .has_zeros = options.zero_points,
          .rows = options.group_rows.value_or(1)};
}

// N counts tokens, and each gives its one vector to all of its experts.
void route(const ExpertCounts& experts, Problem& problem) {
  problem.batch_count = {experts.used, problem.n};
  problem.n = 1;
  problem.routing = {.experts = experts.count, .id_stride = {1, experts.used}, .b_period = 1};
  problem.b = {.type = problem.b.type, .layout = Layout::column_major, .batch_stride = {0, problem.k}};
  problem.d = {.type = problem.d.type,
               .layout = Layout::column_major,
               .batch_stride = {problem.m, saturating_multiply(problem.m, experts.used)}};
}

}  // namespace

Type default_result_type(Type a_type) {
  if (a_type == Type::i8) return Type::i32;
  return a_type == Type::f64 ? Type::f64 : Type::f32;
}

Problem synthetic_problem(const PlanRequest& request) {
  const GemmFlags& options = request.gemm;
  const auto [m, n, k] = request.sizes;
  const auto matrix = [&](Type type, bool transposed, uint64_t rows, uint64_t columns) {
    const uint64_t elements = saturating_multiply(rows, columns);
    return MatrixDesc{.type = type,
                      .layout = request.layout,
                      .transposed = transposed,
                      .batch_stride = {elements, saturating_multiply(elements, request.batch_count[0])}};
  };
  const Type a_type = options.a_format.value_or(request.a_type.value_or(request.type));
  const Type d_type = options.out_type.value_or(default_result_type(a_type));
  const bool is_scaled = a_type == Type::i8 && d_type != Type::i32;
  Problem problem{.m = m,
                  .n = n,
                  .k = k,
                  .batch_count = request.batch_count,
                  .a = matrix(a_type, options.transposes.a, m, k),
                  .b = matrix(request.b_type.value_or(request.type), options.transposes.b, k, n),
                  .d = matrix(d_type, false, m, n),
                  .narrowing = options.narrowing,
                  .groups = groups_of(options, a_type),
                  .has_a_scales = is_scaled,
                  .has_b_scales = is_scaled,
                  .determinism = options.determinism};
  if (options.experts) route(*options.experts, problem);
  return problem;
}

}  // namespace anygemm::host
