#include "bench/job.h"

#include "host/plan/arithmetic.h"

namespace anygemm::bench {
namespace {

host::MatrixDesc describe(host::Type type, host::Layout layout, uint64_t rows, uint64_t columns,
                          uint64_t padding) {
  const bool row_major = layout == host::Layout::row_major;
  const uint64_t leading = host::saturating_sum(row_major ? columns : rows, padding);
  return {.type = type,
          .layout = layout,
          .leading_dimension = leading,
          .batch_stride = {host::saturating_product(leading, row_major ? rows : columns), 0}};
}

std::string type_name(host::Type type) { return std::string(host::info(type).name); }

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
  problem.narrowing = {.f16 = product.narrow_to_f16, .bf16 = product.narrow_to_bf16};
  return problem;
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
  if (product.narrow_to_f16) name += " may narrow to f16";
  if (product.narrow_to_bf16) name += " may narrow to bf16";
  return name;
}

double flops_of(const Case& product) {
  return 2.0 * static_cast<double>(product.m) * static_cast<double>(product.n) *
         static_cast<double>(product.k) * static_cast<double>(product.batch);
}

double bytes_of(const Case& product) {
  const auto bytes = [&](uint64_t rows, uint64_t columns, host::Type type) {
    return static_cast<double>(product.batch * rows * columns * host::element_bytes(type));
  };
  return bytes(product.m, product.k, product.a_type) + bytes(product.k, product.n, product.b_type) +
         bytes(product.m, product.n, product.d_type);
}

}  // namespace anygemm::bench
