// The GEMV families, in every format, at the edges of their tiles and of f32's range. Above the level run
// they must also have the bits of the kernels for many tokens.
#include <algorithm>
#include <optional>

#include "host/core/arithmetic.h"
#include "host/cpu/portable/levels.h"
#include "host/ops/gemm/families/family.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

// What decides the pipeline of a check.
struct Variant {
  Family family;
  Type weights;
  uint64_t columns;  // Zero stands for routed experts.
  bool has_int8 = false;
  Determinism level = Determinism::run;

  [[nodiscard]] bool is_packed() const { return family_of(family).uses_matrix_units; }
};

TestGemm gemm_of(const Variant& variant, uint64_t m, uint64_t n, uint64_t k) {
  Problem problem = cases::quantized_problem(m, n, k, variant.weights);
  if (!is_groupwise(variant.weights)) problem.groups = {};
  const bool is_bf16 = variant.weights == Type::bf16;
  problem.narrowing = {.f16 = variant.is_packed() && !is_bf16, .int8 = variant.has_int8};
  problem.determinism = variant.level;
  if (is_bf16) problem.b.type = Type::bf16;
  if (variant.columns == 0) {
    constexpr uint64_t kUsed = 3;
    problem.n = 1;
    problem.batch_count = {kUsed, n};
    problem.routing = {.experts = 5, .id_stride = {1, kUsed + 2}, .b_period = 1};
    problem.a.batch_stride[0] = m * k;
    problem.b.batch_stride = {k, k};
    problem.d.batch_stride = {m, m * kUsed};
  } else if (variant.columns == 2) {
    problem.beta = 0.5;
    problem.bias = Bias::per_row;
    problem.activation = Activation::silu;
    // f16 would hide most differences in the last bits of an activation.
    if (variant.level != Determinism::batch) problem.d.type = Type::f16;
  }
  return {.problem = problem,
          .packed = variant.is_packed() ? std::vector{Operand::a} : std::vector<Operand>{}};
}

// Weights that padding would enlarge by 5% keep their own order, so these sides are not small.
constexpr uint64_t kLeastRows = 1024;

// The first of these depths has interleaved partial sums of unequal lengths.
uint64_t least_depth(const Variant& variant) { return variant.level == Determinism::batch ? 2560 : 1024; }

// The least GEMM of whole tiles, and the step by which its k can change.
struct Sizes {
  Sizes(const Variant& variant, const Kernel& kernel)
      : block(std::max<uint64_t>(info(variant.weights).length, 8)),
        m(round_up(kLeastRows, kernel.tile().m)),
        n(variant.columns == 0 ? 2 : variant.columns),
        k(round_up(least_depth(variant), std::max<uint64_t>(kernel.tile().k, block))) {}

  uint64_t block;
  uint64_t m;
  uint64_t n;
  uint64_t k;
};

TestGemms gemms_of(const Variant& variant, const Kernel& kernel) {
  TestGemms gemms;
  const auto [block, m, n, k] = Sizes(variant, kernel);
  const auto add = [&](uint64_t rows, uint64_t columns, uint64_t depth, Data data) -> TestGemm& {
    TestGemm& gemm = gemms.emplace_back(gemm_of(variant, rows, columns, depth));
    gemm.data = {.seed = gemms.size(), .data = data, .stray_ids = variant.columns == 0 && gemms.size() == 1};
    gemm.problem.alpha = restoring_alpha(gemm.problem, data);
    gemm.planning = cases::forcing(kernel);
    return gemm;
  };
  add(m + 1, n, k + block, Data::exact);
  add(m, n / 2 + 1, k, Data::random_bytes);
  add(m - 1, n, k - block, Data::random).data.offset_elements = {0, 3, 1, 1, 1};
  for (const Data data : {Data::tiny_a, Data::huge_a}) add(m, n, k, data);
  if (variant.level == Determinism::run) return gemms;
  for (TestGemm twin : TestGemms(gemms)) {
    twin.planning = {.forced_kernel = variant.is_packed() ? "matrix" : "vector"};
    gemms.push_back(twin);
  }
  return gemms;
}

void check_twins_agree(Session& session, const TestGemms& gemms) {
  const std::vector<Judged> all = session.run(gemms);
  for (size_t i = 0; i < all.size() / 2; ++i) {
    const auto& twin = all[all.size() / 2 + i].output;
    session.require(all[i].output.bytes == twin.bytes, all[i].output.kernel + " has other bits than " +
                                                           twin.kernel + " for " +
                                                           all[i].test_case.description());
  }
}

void add_checks_of(std::vector<Check>& suite, const Variant& variant, const DeviceFacts& facts) {
  const Problem problem =
      gemm_of(variant, kLeastRows, std::max<uint64_t>(variant.columns, 1), least_depth(variant))
          .as_run(facts);
  std::vector<Kernel> kernels = choosable_kernels(problem, facts);
  std::erase_if(kernels, [&](const Kernel& kernel) {
    if (kernel.family != variant.family) return true;
    // Every worker lists the suite, and gemms_of() for each kernel would take it seconds.
    const auto [block, m, n, k] = Sizes(variant, kernel);
    return !why_ineligible(kernel, gemm_of(variant, m + 1, n, k + block).as_run(facts), facts).empty();
  });
  if (kernels.empty()) return;
  // A family's kernels differ only in how many rows and steps share a workgroup, so the formats take turns.
  const Kernel kernel =
      kernels[(7 * static_cast<size_t>(variant.weights) + variant.columns) % kernels.size()];
  const bool is_ordered = variant.level != Determinism::run;
  const std::string level = is_ordered ? std::string("-").append(level_name(variant.level)) : "";
  const std::string family =
      std::string(family_name(variant.family)).append(variant.has_int8 ? "-int8" : "").append(level);
  const std::string format(info(variant.weights).name);
  const std::string columns =
      variant.columns == 0 ? "routed" : std::string("n").append(std::to_string(variant.columns));
  Check check{
      .id = "gemv/" + name_of(kernel) + "/" + format + (variant.has_int8 ? "+int8/" : "/") + columns + level,
      .group = "gemv/" + family_and_type(kernel) + level,
      .gemms = [=](const DeviceFacts& /*facts*/) { return gemms_of(variant, kernel); },
      .run = is_ordered ? check_twins_agree : check_gemms,
      .quick_traits = {family},
      .standard_traits = {family + " " + columns},
      .cost = cost_of(kernel)};
  if (is_ordered) check.quick_traits.clear();
  if (!variant.has_int8 && !is_ordered) check.standard_traits.push_back(family + " " + format);
  suite.push_back(std::move(check));
}

}  // namespace

void add_gemv_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type) && (!is_float(format.type) || format.type == Type::f64)) continue;
    for (const uint64_t columns : {1U, 2U, 4U, 8U, 0U}) {
      add_checks_of(suite, {Family::gemv, format.type, columns}, facts);
      add_checks_of(suite, {Family::gemv_matrix, format.type, columns}, facts);
      if (!is_quantized(format.type)) continue;
      if (facts.int8_dot_product) add_checks_of(suite, {Family::gemv, format.type, columns, true}, facts);
      add_checks_of(suite, {Family::gemv_matrix, format.type, columns, false, Determinism::batch}, facts);
      add_checks_of(suite, {Family::gemv, format.type, columns, true, Determinism::portable}, facts);
    }
  }
}

}  // namespace anygemm::host::conform
