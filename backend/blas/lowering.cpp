#include "backend/blas/lowering.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "backend/blas/host_work.h"
#include "backend/blas/inspection.h"

namespace anygemm::blas {
namespace {

constexpr int64_t kMostScratchBytes = int64_t{256} << 20U;
// A narrower block would not be worth uploading its rows of A again.
constexpr int64_t kLeastBlockColumns = 1024;
// A triangle is covered by this many strips of columns, which saves 3/8 of the square.
constexpr int64_t kStrips = 4;

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  [[nodiscard]] int64_t end() const { return first + count; }
};

struct Block {
  Range rows;
  Range columns;
  Range batches;
};

anygemm_type real_type(Type type) {
  if (type == Type::bf16) return ANYGEMM_BF16;
  return is_double(type) ? ANYGEMM_F64 : ANYGEMM_F32;
}

// A complex matrix is multiplied as a real one with twice the rows: each row's real parts, then its imaginary
// ones. With the same done to B's columns, one real GEMM holds all four multiplications that a complex one
// needs.
template <typename Real, int64_t kParts>
class Lowering {
 public:
  Lowering(const Call& call, const Multiplier& multiply, Delivery delivery)
      : call_(call), multiply_(multiply), delivery_(delivery) {}

  int run() {
    const Block whole{{0, call_.m}, {0, call_.n}, {0, call_.batches}};
    if (!call_.multiplies()) {
      deliver(whole, nullptr);
    } else if (kParts == 1 && delivery_ != Delivery::none && call_.beta == 0.0 &&
               call_.triangle == Triangle::both && call_.c.row_stride == 1) {
      multiply(whole, {call_.c.first, std::max(call_.c.column_stride, call_.m), call_.c.batch_stride});
    } else {
      run_in_blocks();
    }
    return exceptions_;
  }

 private:
  void run_in_blocks() {
    constexpr int64_t kRoom = kMostScratchBytes / (kParts * kParts * sizeof(Real));
    int64_t width = kRoom / call_.m;
    if (call_.triangle != Triangle::both) width = std::min(width, (call_.n + kStrips - 1) / kStrips);
    width = std::min(std::max(width, kLeastBlockColumns), call_.n);
    const int64_t height = std::min(kRoom / width, call_.m);
    const int64_t batches = std::min(kRoom / (width * height), call_.batches);
    // At its full size, so that memory runs out before C is touched.
    sums_.get<Real>(kParts * kParts * width * height * batches);
    for (int64_t batch = 0; batch < call_.batches; batch += batches) {
      for (int64_t column = 0; column < call_.n; column += width) {
        const Range columns{column, std::min(width, call_.n - column)};
        const int64_t end_row = call_.end_row(columns.end() - 1);
        for (int64_t row = call_.first_row(column); row < end_row; row += height) {
          run_block({{row, std::min(height, end_row - row)},
                     columns,
                     {batch, std::min(batches, call_.batches - batch)}});
        }
      }
    }
  }

  void run_block(const Block& block) {
    const int64_t leading = kParts * block.rows.count;
    const int64_t elements = leading * kParts * block.columns.count;
    Real* sums = sums_.get<Real>(elements * block.batches.count);
    multiply(block, {sums, leading, elements});
    if (delivery_ != Delivery::none) deliver(block, sums);
  }

  void multiply(const Block& block, const Stored& d) {
    const View b = call_.b.transposed();
    RealGemm gemm{.type = real_type(call_.type),
                  .m = kParts * block.rows.count,
                  .n = kParts * block.columns.count,
                  .k = call_.total_k(),
                  .batches = block.batches.count,
                  .alpha = kParts == 1 ? call_.alpha.real() : 1,
                  .a = input(call_.a, b, block.rows, block.batches, a_copy_),
                  .b = input(b, call_.a, block.columns, block.batches, b_copy_),
                  .d = d};
    gemm.b.is_transposed = !gemm.b.is_transposed;
    exceptions_ |= multiply_(gemm);
  }

  // Some rows of a matrix that has k columns, followed by those of `mirror` if the call adds one. Only
  // vectors, mirrors and complex matrices are ever copied, and those are not bf16.
  Stored input(const View& whole, const View& mirror, const Range& rows, const Range& batches,
               Scratch& copy) const {
    const View view = whole.from(rows.first, 0, batches.first);
    const int64_t k = call_.k;
    if (!call_.adds_mirror) {
      if ((view.row_stride == 1 || rows.count == 1) && (view.column_stride >= rows.count || k == 1))
        return {view.first, kParts * std::max(view.column_stride, rows.count), kParts * view.batch_stride};
      if (kParts == 1 && view.column_stride == 1 && view.row_stride >= k)
        return {view.first, view.row_stride, view.batch_stride, true};
    }
    const bool runs_along_k = std::abs(view.column_stride) < std::abs(view.row_stride);
    const int64_t copies = view.batch_stride != 0 ? batches.count : 1;
    const int64_t elements = kParts * rows.count * call_.total_k();
    const int64_t leading = runs_along_k ? call_.total_k() : kParts * rows.count;
    const Stored stored{copy.get<Real>(copies * elements), leading, copies > 1 ? elements : 0, runs_along_k};
    gather(view, rows.count, copies, stored, 0);
    if (call_.adds_mirror) gather(mirror.from(rows.first, 0), rows.count, copies, stored, k);
    return stored;
  }

  void gather(const View& view, int64_t rows, int64_t copies, const Stored& copy,
              int64_t first_column) const {
    const bool along_k = copy.is_transposed;
    const int64_t leading = copy.leading;
    const View lines = along_k ? view : view.transposed();
    const int64_t line_count = along_k ? rows : call_.k;
    const int64_t length = along_k ? call_.k : rows;
    Real* start = static_cast<Real*>(copy.data) + first_column * (along_k ? 1 : leading);
    in_parallel(copies * line_count, kParts * length, [&](int64_t first, int64_t end) {
      for (int64_t index = first; index < end; ++index) {
        const int64_t batch = index / line_count;
        const int64_t line = index % line_count;
        Real* data = start + batch * copy.batch_stride;
        for (int64_t part = 0; part < kParts; ++part) {
          const Real* from = lines.at<Real>(line, 0, batch) + part;
          Real* to = along_k ? data + (kParts * line + part) * leading : data + line * leading + part;
          const int64_t stride = along_k ? 1 : kParts;
          for (int64_t i = 0; i < length; ++i) to[i * stride] = from[i * kParts * lines.column_stride];
        }
      }
    });
  }

  // Null `sums` are zeros.
  void deliver(const Block& block, const Real* sums) {
    const int64_t leading = kParts * block.rows.count;
    const auto deliver_lines = [&](int64_t first, int64_t end) {
      for (int64_t line = first; line < end; ++line) {
        const int64_t column = block.columns.first + line % block.columns.count;
        const int64_t row = std::max(block.rows.first, call_.first_row(column));
        const int64_t count = std::min(block.rows.end(), call_.end_row(column)) - row;
        Real* c = call_.c.at<Real>(row, column, block.batches.first + line / block.columns.count);
        const Real* from =
            sums != nullptr ? sums + kParts * (line * leading + row - block.rows.first) : nullptr;
        if constexpr (kParts == 1) {
          deliver_reals(c, from, count);
        } else {
          deliver_complex(c, from, leading, count);
        }
        if (delivery_ == Delivery::portable) settle(c, count);
      }
    };
    in_parallel(block.batches.count * block.columns.count, kParts * leading, [&](int64_t first, int64_t end) {
      exceptions_ |= exceptions_in([&] { deliver_lines(first, end); });
    });
  }

  void deliver_reals(Real* c, const Real* sums, int64_t count) const {
    const auto beta = static_cast<Real>(call_.beta.real());
    const int64_t stride = call_.c.row_stride;
    for (int64_t i = 0; i < count; ++i) {
      const Real sum = sums != nullptr ? sums[i] : 0;
      c[i * stride] = beta == 0 ? sum : sum + beta * c[i * stride];
    }
  }

  struct Complex {
    Real real = 0;
    Real imaginary = 0;
  };

  // A factor of one must leave an infinite part alone, not make the other NaN.
  static Complex scaled(const Complex& value, const std::complex<double>& factor) {
    if (factor == 1.0) return value;
    const auto real = static_cast<Real>(factor.real());
    const auto imaginary = static_cast<Real>(factor.imag());
    return {real * value.real - imaginary * value.imaginary, real * value.imaginary + imaginary * value.real};
  }

  void deliver_complex(Real* c, const Real* sums, int64_t leading, int64_t count) const {
    const Real a_sign = call_.a.is_conjugated ? -1 : 1;
    const Real b_sign = call_.b.is_conjugated ? -1 : 1;
    for (int64_t i = 0; i < 2 * count; i += 2) {
      Complex result;
      if (sums != nullptr) {
        const Real* by_real = sums + i;
        const Real* by_imaginary = by_real + leading;
        result = scaled(
            {by_real[0] - a_sign * b_sign * by_imaginary[1], a_sign * by_real[1] + b_sign * by_imaginary[0]},
            call_.alpha);
      }
      if (call_.beta != 0.0) {
        const Complex old = scaled({c[i], c[i + 1]}, call_.beta);
        result = {result.real + old.real, result.imaginary + old.imaginary};
      }
      c[i] = result.real;
      c[i + 1] = result.imaginary;
    }
  }

  void settle(Real* c, int64_t count) const {
    for (int64_t i = 0; i < kParts * count; ++i) {
      Real& value = c[i * call_.c.row_stride];
      value = std::isnan(value) ? std::numeric_limits<Real>::quiet_NaN() : value + Real{0};
    }
  }

  const Call& call_;
  const Multiplier& multiply_;
  Delivery delivery_;
  std::atomic<int> exceptions_ = 0;
  Scratch sums_;
  Scratch a_copy_;
  Scratch b_copy_;
};

}  // namespace

int lower(const Call& call, const Multiplier& multiply, Delivery delivery) {
  if (call.is_empty() || (!call.multiplies() && call.beta == 1.0)) return 0;
  switch (call.type) {
    case Type::f32:
    case Type::bf16:
      return Lowering<float, 1>(call, multiply, delivery).run();
    case Type::f64:
      return Lowering<double, 1>(call, multiply, delivery).run();
    case Type::c32:
      return Lowering<float, 2>(call, multiply, delivery).run();
    case Type::c64:
      break;
  }
  return Lowering<double, 2>(call, multiply, delivery).run();
}

}  // namespace anygemm::blas
