#include "bench/cases/job.h"

#include <algorithm>
#include <cmath>

#include "host/core/arithmetic.h"

namespace anygemm::bench {
namespace {

host::MatrixDesc describe(host::Type type, host::Layout layout, uint64_t rows, uint64_t columns,
                          uint64_t padding) {
  const bool row_major = layout == host::Layout::row_major;
  const uint64_t leading = host::saturating_add(row_major ? columns : rows, padding);
  return {.type = type,
          .layout = layout,
          .leading_dimension = leading,
          .batch_stride = {host::saturating_multiply(leading, row_major ? rows : columns), 0}};
}

std::string type_name(host::Type type) { return std::string(host::info(type).name); }

bool has(const std::vector<std::string>& list, const char* word) {
  return std::ranges::find(list, word) != list.end();
}

std::string listed(const char* label, const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? label : ",") + word;
  return text;
}

// As ggml's MUL_MAT_ID: each token's one column of B goes to all of its experts.
void route(const GemmCase& gemm, host::Problem& problem) {
  problem.n = 1;
  problem.batch_count = {gemm.used, gemm.n};
  problem.routing = {.experts = gemm.experts, .id_stride = {1, gemm.used}};
  problem.b.batch_stride = {0, problem.b.leading_dimension};
  problem.d.batch_stride = {gemm.m, host::saturating_multiply(gemm.m, gemm.used)};
}

double gemms_of(const GemmCase& gemm) {
  return static_cast<double>(gemm.experts != 0 ? gemm.used : gemm.batch);
}

std::string name_of(const GemmCase& gemm) {
  using std::to_string;
  std::string name = to_string(gemm.m) + "x" + to_string(gemm.n) + "x" + to_string(gemm.k) + " " +
                     type_name(gemm.a_type) + "*" + type_name(gemm.b_type) + "->" + type_name(gemm.d_type) +
                     " ";
  for (const host::Layout layout : {gemm.a_layout, gemm.b_layout, gemm.d_layout}) {
    name += *bench::name_of(layout);
  }
  if (gemm.batch != 1) name += " batch " + to_string(gemm.batch);
  if (gemm.padding != 0) name += " pad " + to_string(gemm.padding);
  if (host::is_groupwise(gemm.a_type)) {
    name += " group " + to_string(gemm.group_size) + (gemm.has_zeros ? " with zeros" : "");
  }
  if (gemm.experts != 0) {
    name += " " + to_string(gemm.used) + " of " + to_string(gemm.experts) + " experts";
  }
  return name;
}

double bytes_of(const GemmCase& gemm) {
  const auto bytes = [](uint64_t rows, uint64_t columns, host::Type type) {
    return static_cast<double>(host::bytes_of(type, rows * columns));
  };
  auto a_matrices = static_cast<double>(gemm.batch);
  if (gemm.experts != 0) {
    const auto experts = static_cast<double>(gemm.experts);
    a_matrices = experts * (1 - std::pow(1 - gemms_of(gemm) / experts, static_cast<double>(gemm.n)));
  }
  return a_matrices * bytes(gemm.m, gemm.k, gemm.a_type) +
         static_cast<double>(gemm.batch) * bytes(gemm.k, gemm.n, gemm.b_type) +
         gemms_of(gemm) * bytes(gemm.m, gemm.n, gemm.d_type);
}

}  // namespace

host::Problem problem_of(const GemmCase& gemm) {
  host::Problem problem;
  problem.m = gemm.m;
  problem.n = gemm.n;
  problem.k = gemm.k;
  problem.batch_count = {gemm.batch, 1};
  problem.a = describe(gemm.a_type, gemm.a_layout, gemm.m, gemm.k, gemm.padding);
  problem.b = describe(gemm.b_type, gemm.b_layout, gemm.k, gemm.n, gemm.padding);
  problem.d = describe(gemm.d_type, gemm.d_layout, gemm.m, gemm.n, 0);
  problem.narrowing = {.f16 = has(gemm.narrowing, "f16"),
                       .bf16 = has(gemm.narrowing, "bf16"),
                       .int8 = has(gemm.narrowing, "int8"),
                       .f16_pairs = has(gemm.narrowing, "f16-pairs")};
  if (host::is_groupwise(gemm.a_type)) {
    problem.groups = {.size = gemm.group_size, .has_zeros = gemm.has_zeros};
  }
  if (gemm.experts != 0) route(gemm, problem);
  return problem;
}

const char* name_of(host::Layout layout) { return layout == host::Layout::row_major ? "row" : "column"; }

host::harness::SharedWorkload workload_of(const BenchCase& subject) {
  if (const GemmCase* gemm = subject.gemm()) return host::harness::gemm_workload(problem_of(*gemm));
  return host::harness::attention_workload(host::attention_of(*subject.attention()));
}

host::harness::SharedWorkload workload_of(const BenchCase& subject, host::Determinism level) {
  if (const host::AttentionShape* shape = subject.attention()) {
    host::Attention attention = host::attention_of(*shape);
    attention.determinism = level;
    return host::harness::attention_workload(attention);
  }
  host::Problem problem = problem_of(*subject.gemm());
  problem.determinism = level;
  return host::harness::gemm_workload(
      problem, subject.gemm()->packed ? std::vector{host::Operand::a} : std::vector<host::Operand>{});
}

std::string name_of(const BenchCase& subject) {
  const GemmCase* gemm = subject.gemm();
  return (gemm != nullptr ? name_of(*gemm) : host::text_of(*subject.attention())) + conditions_of(subject);
}

std::string conditions_of(const BenchCase& subject) {
  std::string text;
  if (const GemmCase* gemm = subject.gemm())
    text = (gemm->packed ? ", packed" : "") + listed(", may narrow to ", gemm->narrowing);
  return text + listed(", avoiding ", subject.avoided) + listed(", without ", subject.masked);
}

host::Type weight_type_of(const BenchCase& subject) {
  const GemmCase* gemm = subject.gemm();
  return gemm != nullptr ? gemm->a_type : subject.attention()->k_type;
}

uint64_t tokens_of(const BenchCase& subject) {
  const GemmCase* gemm = subject.gemm();
  return gemm != nullptr ? gemm->n : subject.attention()->queries;
}

double flops_of(const BenchCase& subject) { return workload_of(subject)->flops(); }

double bytes_of(const BenchCase& subject) {
  if (const GemmCase* gemm = subject.gemm()) return bytes_of(*gemm);
  const host::harness::SharedWorkload workload = workload_of(subject);
  return static_cast<double>(workload->bytes(host::Operand::b) + workload->bytes(host::Operand::c));
}

std::vector<host::Determinism> BenchJob::levels_of(const BenchCase& subject) const {
  std::vector<host::Determinism> raised = levels;
  if (const host::AttentionShape* shape = subject.attention()) {
    for (host::Determinism& level : raised) level = std::max(level, shape->determinism);
    raised.erase(std::unique(raised.begin(), raised.end()), raised.end());
  }
  return raised;
}

}  // namespace anygemm::bench
