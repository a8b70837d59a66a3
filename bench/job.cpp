#include "bench/job.h"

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
void route(const Case& product, host::Problem& problem) {
  problem.n = 1;
  problem.batch_count = {product.used, product.n};
  problem.routing = {.experts = product.experts, .id_stride = {1, product.used}};
  problem.b.batch_stride = {0, problem.b.leading_dimension};
  problem.d.batch_stride = {product.m, host::saturating_multiply(product.m, product.used)};
}

double gemms_of(const Case& product) {
  return static_cast<double>(product.experts != 0 ? product.used : product.batch);
}

}  // namespace

host::Problem problem_of(const Case& product) {
  host::Problem problem;
  problem.m = product.m;
  problem.n = product.n;
  problem.k = product.k;
  problem.batch_count = {product.batch, 1};
  problem.a = describe(product.a_type, product.a_layout, product.m, product.k, product.padding);
  problem.b = describe(product.b_type, product.b_layout, product.k, product.n, product.padding);
  problem.d = describe(product.d_type, product.d_layout, product.m, product.n, 0);
  problem.narrowing = {.f16 = has(product.narrowing, "f16"),
                       .bf16 = has(product.narrowing, "bf16"),
                       .int8 = has(product.narrowing, "int8"),
                       .f16_pairs = has(product.narrowing, "f16-pairs")};
  if (host::is_groupwise(product.a_type)) {
    problem.groups = {.size = product.group_size, .has_zeros = product.has_zeros};
  }
  if (product.experts != 0) route(product, problem);
  return problem;
}

host::harness::SharedWorkload workload_of(const Case& product) {
  return host::harness::gemm_workload(problem_of(product));
}

host::DeviceFacts facts_for(const Case& product, host::DeviceFacts facts) {
  if (has(product.masked, kMatrixUnits)) facts.matrix_shapes.clear();
  if (facts.matrix_shapes.empty() || has(product.masked, kFlexibleShapes))
    facts.flexible_matrix_shapes = false;
  if (has(product.masked, kDotProduct)) facts.int8_dot_product = false;
  return facts;
}

const char* name_of(host::Layout layout) { return layout == host::Layout::row_major ? "row" : "column"; }

std::string name_of(const Case& product) {
  using std::to_string;
  std::string name = to_string(product.m) + "x" + to_string(product.n) + "x" + to_string(product.k) + " " +
                     type_name(product.a_type) + "*" + type_name(product.b_type) + "->" +
                     type_name(product.d_type) + " ";
  for (const host::Layout layout : {product.a_layout, product.b_layout, product.d_layout}) {
    name += *name_of(layout);
  }
  if (product.batch != 1) name += " batch " + to_string(product.batch);
  if (product.padding != 0) name += " pad " + to_string(product.padding);
  if (host::is_groupwise(product.a_type)) {
    name += " group " + to_string(product.group_size) + (product.has_zeros ? " with zeros" : "");
  }
  if (product.experts != 0) {
    name += " " + to_string(product.used) + " of " + to_string(product.experts) + " experts";
  }
  return name + conditions_of(product);
}

std::string conditions_of(const Case& product) {
  return (product.packed ? ", packed" : "") + listed(", may narrow to ", product.narrowing) +
         listed(", avoiding ", product.avoided) + listed(", without ", product.masked);
}

double flops_of(const Case& product) { return workload_of(product)->flops(); }

double bytes_of(const Case& product) {
  const auto bytes = [](uint64_t rows, uint64_t columns, host::Type type) {
    return static_cast<double>(host::bytes_of(type, rows * columns));
  };
  auto a_matrices = static_cast<double>(product.batch);
  if (product.experts != 0) {
    const auto experts = static_cast<double>(product.experts);
    a_matrices = experts * (1 - std::pow(1 - gemms_of(product) / experts, static_cast<double>(product.n)));
  }
  return a_matrices * bytes(product.m, product.k, product.a_type) +
         static_cast<double>(product.batch) * bytes(product.k, product.n, product.b_type) +
         gemms_of(product) * bytes(product.m, product.n, product.d_type);
}

}  // namespace anygemm::bench
