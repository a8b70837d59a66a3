#include "backend/blas/real_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <stdexcept>

#include "backend/blas/host_work.h"

namespace anygemm::blas {
namespace {

// A block of A of these sides, in f64, stays in the first cache.
constexpr int64_t kBlockRows = 32;
constexpr int64_t kBlockDepth = 96;
constexpr int64_t kBlockColumns = 64;

anygemm_type output_type(const Product& product) {
  return product.type == ANYGEMM_F64 ? ANYGEMM_F64 : ANYGEMM_F32;
}

anygemm_matrix matrix_of(const Stored& stored, anygemm_type type) {
  return {.type = type,
          .layout = ANYGEMM_COLUMN_MAJOR,
          .transposed = stored.is_transposed ? 1U : 0U,
          .leading_dimension = static_cast<uint64_t>(stored.leading),
          .batch_stride = {static_cast<uint64_t>(stored.batch_step), 0},
          .batch_divisor = {1, 1}};
}

uint64_t extent_bytes(const Stored& stored, anygemm_type type, int64_t rows, int64_t columns,
                      int64_t batches) {
  if (stored.is_transposed) std::swap(rows, columns);
  const int64_t elements = (batches - 1) * stored.batch_step + (columns - 1) * stored.leading + rows;
  return static_cast<uint64_t>(elements) * anygemm_block_bytes(type);
}

template <typename Real>
Real* in_batch(const Stored& stored, int64_t batch) {
  return static_cast<Real*>(stored.data) + batch * stored.batch_step;
}

// Of one batch of bf16.
Stored widened(const Stored& stored, int64_t rows, int64_t columns, Scratch& scratch) {
  if (stored.is_transposed) std::swap(rows, columns);
  auto* wide = scratch.get<float>(rows * columns);
  in_parallel(columns, rows, [&](int64_t first, int64_t end) {
    for (int64_t column = first; column < end; ++column) {
      const uint16_t* line = in_batch<uint16_t>(stored, 0) + column * stored.leading;
      std::transform(line, line + rows, wide + column * rows,
                     [](uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
    }
  });
  return {.data = wide, .leading = rows, .is_transposed = stored.is_transposed};
}

template <typename Real>
bool call_gemm(Product product, const ForeignGemm& gemm) {
  const int64_t largest =
      std::max({product.m, product.n, product.k, product.a.leading, product.b.leading, product.d.leading});
  if (!gemm.exists() || largest > INT_MAX) return false;

  std::array<Scratch, 2> scratch;
  if (product.type == ANYGEMM_BF16) {
    product.a = widened(product.a, product.m, product.k, scratch[0]);
    product.b = widened(product.b, product.k, product.n, scratch[1]);
  }
  for (int64_t batch = 0; batch < product.batches; ++batch) {
    gemm.call<Real>({.transposes_a = product.a.is_transposed,
                     .transposes_b = product.b.is_transposed,
                     .m = product.m,
                     .n = product.n,
                     .k = product.k,
                     .alpha = static_cast<Real>(product.alpha),
                     .a = in_batch<Real>(product.a, batch),
                     .lda = product.a.leading,
                     .b = in_batch<Real>(product.b, batch),
                     .ldb = product.b.leading,
                     .d = in_batch<Real>(product.d, batch),
                     .ldd = product.d.leading});
  }
  return true;
}

double element_of(const Stored& stored, int64_t row, int64_t column) {
  if (stored.is_transposed) std::swap(row, column);
  return in_batch<double>(stored, 0)[row + column * stored.leading];
}

void multiply_block(const Product& product, int64_t first_row, int64_t first_column) {
  const int64_t rows = std::min(kBlockRows, product.m - first_row);
  const int64_t columns = std::min(kBlockColumns, product.n - first_column);
  using Column = std::array<double, kBlockRows>;
  std::array<Column, kBlockColumns> sums;
  std::array<Column, kBlockDepth> a;
  std::fill_n(sums.begin(), columns, Column{});
  for (int64_t first = 0; first < product.k; first += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, product.k - first);
    for (int64_t step = 0; step < depth; ++step) {
      for (int64_t row = 0; row < kBlockRows; ++row)
        a[step][row] = row < rows ? element_of(product.a, first_row + row, first + step) : 0;
    }
    for (int64_t column = 0; column < columns; ++column) {
      Column sum = sums[column];
      for (int64_t step = 0; step < depth; ++step) {
        const double factor = element_of(product.b, first + step, first_column + column);
        for (int64_t row = 0; row < kBlockRows; ++row) sum[row] += a[step][row] * factor;
      }
      sums[column] = sum;
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    double* d = in_batch<double>(product.d, 0) + (first_column + column) * product.d.leading + first_row;
    for (int64_t row = 0; row < rows; ++row) d[row] = product.alpha * sums[column][row];
  }
}

// The library has no f64 on the CPU. No routine has batches of it.
void multiply_doubles(const Product& product) {
  const int64_t down = (product.m + kBlockRows - 1) / kBlockRows;
  const int64_t across = (product.n + kBlockColumns - 1) / kBlockColumns;
  const int64_t steps = kBlockRows * std::min(kBlockColumns, product.n) * product.k;
  in_parallel(down * across, steps, [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block)
      multiply_block(product, block % down * kBlockRows, block / down * kBlockColumns);
  });
}

}  // namespace

anygemm_problem problem_of(const Product& product, uint32_t determinism) {
  anygemm_problem problem = anygemm_problem_init(output_type(product), product.m, product.n, product.k);
  problem.batch_count[0] = product.batches;
  problem.a = matrix_of(product.a, product.type);
  problem.b = matrix_of(product.b, product.type);
  problem.d = matrix_of(product.d, output_type(product));
  problem.alpha = product.alpha;
  problem.determinism = determinism;
  return problem;
}

anygemm_host_operands operands_of(const Product& product) {
  const auto [type, m, n, k, batches, alpha, a, b, d] = product;
  return anygemm_host_operands_init(a.data, extent_bytes(a, type, m, k, batches), b.data,
                                    extent_bytes(b, type, k, n, batches), d.data,
                                    extent_bytes(d, output_type(product), m, n, batches));
}

bool multiply_with_next_blas(const Product& product, const ForeignFunctions& blas) {
  return product.type == ANYGEMM_F64 ? call_gemm<double>(product, blas.dgemm)
                                     : call_gemm<float>(product, blas.sgemm);
}

void multiply_with_own_code(const Product& product) {
  if (product.type == ANYGEMM_F64) {
    multiply_doubles(product);
    return;
  }
  const anygemm_problem problem = problem_of(product, ANYGEMM_DETERMINISM_PORTABLE);
  const anygemm_host_operands operands = operands_of(product);
  anygemm_error error;
  if (anygemm_multiply_cpu(&problem, &operands, 0, &error) != ANYGEMM_OK)
    throw std::runtime_error(error.message);
}

}  // namespace anygemm::blas
