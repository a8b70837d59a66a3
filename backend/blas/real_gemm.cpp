#include "backend/blas/real_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <stdexcept>

#include "backend/blas/host_work.h"

namespace anygemm::blas {
namespace {

// A block of A of these sides, in f64, stays in the L1 cache.
constexpr int64_t kBlockRows = 32;
constexpr int64_t kBlockK = 96;
constexpr int64_t kBlockColumns = 64;

anygemm_type output_type(const RealGemm& gemm) {
  return gemm.type == ANYGEMM_F64 ? ANYGEMM_F64 : ANYGEMM_F32;
}

anygemm_matrix matrix_of(const Stored& stored, anygemm_type type) {
  return {.type = type,
          .layout = ANYGEMM_COLUMN_MAJOR,
          .transposed = stored.is_transposed ? 1U : 0U,
          .leading_dimension = static_cast<uint64_t>(stored.leading),
          .batch_stride = {static_cast<uint64_t>(stored.batch_stride), 0},
          .batch_divisor = {1, 1}};
}

uint64_t extent_bytes(const Stored& stored, anygemm_type type, int64_t rows, int64_t columns,
                      int64_t batches) {
  if (stored.is_transposed) std::swap(rows, columns);
  const int64_t elements = (batches - 1) * stored.batch_stride + (columns - 1) * stored.leading + rows;
  return static_cast<uint64_t>(elements) * anygemm_block_bytes(type);
}

template <typename Real>
Real* in_batch(const Stored& stored, int64_t batch) {
  return static_cast<Real*>(stored.data) + batch * stored.batch_stride;
}

// Converts one batch of bf16 to f32.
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
bool call_gemm(RealGemm gemm, const ForeignGemm& foreign) {
  const int64_t largest = std::max({gemm.m, gemm.n, gemm.k, gemm.a.leading, gemm.b.leading, gemm.d.leading});
  if (!foreign.exists() || largest > INT_MAX) return false;

  std::array<Scratch, 2> scratch;
  if (gemm.type == ANYGEMM_BF16) {
    gemm.a = widened(gemm.a, gemm.m, gemm.k, scratch[0]);
    gemm.b = widened(gemm.b, gemm.k, gemm.n, scratch[1]);
  }
  for (int64_t batch = 0; batch < gemm.batches; ++batch) {
    foreign.call<Real>({.transposes_a = gemm.a.is_transposed,
                        .transposes_b = gemm.b.is_transposed,
                        .m = gemm.m,
                        .n = gemm.n,
                        .k = gemm.k,
                        .alpha = static_cast<Real>(gemm.alpha),
                        .a = in_batch<Real>(gemm.a, batch),
                        .lda = gemm.a.leading,
                        .b = in_batch<Real>(gemm.b, batch),
                        .ldb = gemm.b.leading,
                        .d = in_batch<Real>(gemm.d, batch),
                        .ldd = gemm.d.leading});
  }
  return true;
}

double element_of(const Stored& stored, int64_t batch, int64_t row, int64_t column) {
  if (stored.is_transposed) std::swap(row, column);
  return in_batch<double>(stored, batch)[row + column * stored.leading];
}

void multiply_block(const RealGemm& gemm, int64_t batch, int64_t first_row, int64_t first_column) {
  const int64_t rows = std::min(kBlockRows, gemm.m - first_row);
  const int64_t columns = std::min(kBlockColumns, gemm.n - first_column);
  using Column = std::array<double, kBlockRows>;
  std::array<Column, kBlockColumns> accumulators;
  std::array<Column, kBlockK> a;
  std::fill_n(accumulators.begin(), columns, Column{});
  for (int64_t first = 0; first < gemm.k; first += kBlockK) {
    const int64_t k_count = std::min(kBlockK, gemm.k - first);
    for (int64_t step = 0; step < k_count; ++step) {
      for (int64_t row = 0; row < kBlockRows; ++row)
        a[step][row] = row < rows ? element_of(gemm.a, batch, first_row + row, first + step) : 0;
    }
    for (int64_t column = 0; column < columns; ++column) {
      Column sum = accumulators[column];
      for (int64_t step = 0; step < k_count; ++step) {
        const double factor = element_of(gemm.b, batch, first + step, first_column + column);
        for (int64_t row = 0; row < kBlockRows; ++row) sum[row] += a[step][row] * factor;
      }
      accumulators[column] = sum;
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    double* d = in_batch<double>(gemm.d, batch) + (first_column + column) * gemm.d.leading + first_row;
    for (int64_t row = 0; row < rows; ++row) d[row] = gemm.alpha * accumulators[column][row];
  }
}

// The library has no f64 on the CPU.
void multiply_doubles(const RealGemm& gemm) {
  const int64_t down = (gemm.m + kBlockRows - 1) / kBlockRows;
  const int64_t across = (gemm.n + kBlockColumns - 1) / kBlockColumns;
  const int64_t operations = kBlockRows * std::min(kBlockColumns, gemm.n) * gemm.k;
  in_parallel(gemm.batches * down * across, operations, [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block)
      multiply_block(gemm, block / (down * across), block % down * kBlockRows,
                     block / down % across * kBlockColumns);
  });
}

}  // namespace

anygemm_problem problem_of(const RealGemm& gemm, uint32_t determinism) {
  anygemm_problem problem = anygemm_problem_init(output_type(gemm), gemm.m, gemm.n, gemm.k);
  problem.batch_count[0] = gemm.batches;
  problem.a = matrix_of(gemm.a, gemm.type);
  problem.b = matrix_of(gemm.b, gemm.type);
  problem.d = matrix_of(gemm.d, output_type(gemm));
  problem.alpha = gemm.alpha;
  problem.determinism = determinism;
  return problem;
}

anygemm_host_operands operands_of(const RealGemm& gemm) {
  const auto [type, m, n, k, batches, alpha, a, b, d] = gemm;
  return anygemm_host_operands_init(a.data, extent_bytes(a, type, m, k, batches), b.data,
                                    extent_bytes(b, type, k, n, batches), d.data,
                                    extent_bytes(d, output_type(gemm), m, n, batches));
}

bool multiply_with_next_blas(const RealGemm& gemm, const ForeignFunctions& blas) {
  return gemm.type == ANYGEMM_F64 ? call_gemm<double>(gemm, blas.dgemm) : call_gemm<float>(gemm, blas.sgemm);
}

void multiply_with_own_code(const RealGemm& gemm) {
  if (gemm.type == ANYGEMM_F64) {
    multiply_doubles(gemm);
    return;
  }
  const anygemm_problem problem = problem_of(gemm, ANYGEMM_DETERMINISM_PORTABLE);
  const anygemm_host_operands operands = operands_of(gemm);
  anygemm_error error;
  if (anygemm_multiply_cpu(&problem, &operands, 0, &error) != ANYGEMM_OK)
    throw std::runtime_error(error.message);
}

}  // namespace anygemm::blas
