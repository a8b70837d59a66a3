#include "backend/blas/inspection.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "backend/blas/host_work.h"

namespace anygemm::blas {
namespace {

// A result is explained by the greatest kind in its row of A and its column of B.
enum class Kind : uint8_t { finite, infinite, quiet_nan, signalling_nan };

template <typename Real>
using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

template <typename Real>
Bits<Real> magnitude_bits(Real value) {
  return std::bit_cast<Bits<Real>>(value) & (~Bits<Real>{0} >> 1U);
}

template <typename Real>
Kind kind_of(Real value) {
  if (!std::isnan(value)) return std::isinf(value) ? Kind::infinite : Kind::finite;
  constexpr auto kQuiet = Bits<Real>{1} << (std::numeric_limits<Real>::digits - 2U);
  return (magnitude_bits(value) & kQuiet) != 0 ? Kind::quiet_nan : Kind::signalling_nan;
}

int exceptions_between(Kind inputs, Kind result) {
  if (result == Kind::finite || inputs == Kind::quiet_nan) return 0;
  return (inputs == Kind::finite ? FE_OVERFLOW : 0) | (result != Kind::infinite ? FE_INVALID : 0);
}

float widened(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16U); }
float widened(float value) { return value; }
double widened(double value) { return value; }

Stored transposed(Stored stored) {
  stored.is_transposed = !stored.is_transposed;
  return stored;
}

template <typename Input, typename Real>
class Inspection {
 public:
  explicit Inspection(const RealGemm& gemm) : gemm_(gemm), alpha_(static_cast<Real>(gemm.alpha)) {}

  Findings run() {
    in_parallel(gemm_.batches * gemm_.n, gemm_.m, [&](int64_t first, int64_t end) {
      for (int64_t column = first; column < end; ++column) scan(results(column / gemm_.n, column % gemm_.n));
    });
    for (int64_t batch = 0; batch < gemm_.batches; ++batch) {
      if (has_non_finite_) explain_non_finite(batch);
      if (has_tiny_) explain_tiny(batch);
    }
    return {exceptions_, needs_subnormals_};
  }

 private:
  using Limits = std::numeric_limits<Real>;

  [[nodiscard]] const Real* results(int64_t batch, int64_t column) const {
    const Stored& d = gemm_.d;
    return static_cast<const Real*>(d.data) + batch * d.batch_stride + column * d.leading;
  }

  void scan(const Real* column) {
    // Above this, a flushed term is less than a rounding error.
    const Real tiny = Limits::min() / Limits::epsilon() * std::max<Real>(std::abs(alpha_), 1);
    const int64_t m = gemm_.m;
    // Magnitudes are ordered as their bits are, so a difference has its top bit set where one is less than
    // another. Unlike comparisons, that is vectorised for either type on any processor.
    const Bits<Real> tiny_bits = magnitude_bits(tiny);
    const Bits<Real> max_bits = magnitude_bits(Limits::max());
    Bits<Real> above_max = 0;
    Bits<Real> below_tiny = 0;
    for (int64_t row = 0; row < m; ++row) {
      above_max |= max_bits - magnitude_bits(column[row]);
      below_tiny |= magnitude_bits(column[row]) - tiny_bits;
    }
    if (std::countl_one(above_max) != 0) has_non_finite_ = true;
    if (std::countl_one(below_tiny) != 0) has_tiny_ = true;
  }

  // Reduces each row of an input to one value, and reads it in the order of its storage.
  template <typename Value, typename Combine>
  static std::vector<Value> reduce_rows(const Stored& input, int64_t batch, int64_t rows, int64_t columns,
                                        Value start, const Combine& combine) {
    const Input* data = static_cast<const Input*>(input.data) + batch * input.batch_stride;
    std::vector<Value> values(rows, start);
    in_parallel(rows, columns, [&](int64_t first, int64_t end) {
      if (input.is_transposed) {
        for (int64_t row = first; row < end; ++row) {
          Value value = start;
          for (int64_t column = 0; column < columns; ++column)
            value = combine(value, widened(data[row * input.leading + column]));
          values[row] = value;
        }
      } else {
        for (int64_t column = 0; column < columns; ++column) {
          for (int64_t row = first; row < end; ++row)
            values[row] = combine(values[row], widened(data[column * input.leading + row]));
        }
      }
    });
    return values;
  }

  void explain_non_finite(int64_t batch) {
    const auto greater = [](Kind kind, Real value) { return std::max(kind, kind_of(value)); };
    const Kind start = kind_of(alpha_);
    const auto rows = reduce_rows(gemm_.a, batch, gemm_.m, gemm_.k, start, greater);
    const auto columns = reduce_rows(transposed(gemm_.b), batch, gemm_.n, gemm_.k, start, greater);
    in_parallel(gemm_.n, gemm_.m, [&](int64_t first, int64_t end) {
      int exceptions = 0;
      for (int64_t column = first; column < end; ++column) {
        const Real* d = results(batch, column);
        for (int64_t row = 0; row < gemm_.m; ++row)
          exceptions |= exceptions_between(std::max(rows[row], columns[column]), kind_of(d[row]));
      }
      exceptions_ |= exceptions;
    });
  }

  // At each step along k, the least term comes from the least factors that are not zero.
  void explain_tiny(int64_t batch) {
    const auto lesser = [](Real least, Real value) {
      const Real size = value != 0 ? std::abs(value) : Limits::infinity();
      return size < least ? size : least;
    };
    const Real start = Limits::infinity();
    const auto a = reduce_rows(transposed(gemm_.a), batch, gemm_.k, gemm_.m, start, lesser);
    const auto b = reduce_rows(gemm_.b, batch, gemm_.k, gemm_.n, start, lesser);
    const Real scale = std::abs(alpha_);
    const auto multiply_least = [&] {
      for (int64_t i = 0; i < gemm_.k; ++i) {
        const Real term = a[i] * b[i];
        // It is computed for its flags too.
        const volatile Real scaled = term * scale;
        if (std::min({a[i], b[i], scale, term, Real{scaled}}) < Limits::min()) needs_subnormals_ = true;
      }
    };
    exceptions_ |= exceptions_in(multiply_least) & FE_UNDERFLOW;
  }

  const RealGemm& gemm_;
  Real alpha_;
  std::atomic<bool> has_non_finite_ = false;
  std::atomic<bool> has_tiny_ = false;
  std::atomic<int> exceptions_ = 0;
  bool needs_subnormals_ = false;
};

// An element has two terms at most, so each unusual one is simply computed again.
template <typename Real>
void repeat_unusual_elements(const Call& call, const Real* result) {
  const auto alpha = static_cast<Real>(call.alpha.real());
  const auto term = [&](int64_t row, int64_t column) {
    return *call.a.at<Real>(row, 0) * *call.b.at<Real>(0, column);
  };
  for (int64_t j = 0; j < call.n; ++j) {
    for (int64_t i = call.first_row(j); i < call.end_row(j); ++i) {
      if (std::isnormal(result[j * call.m + i])) continue;
      const Real sum = call.adds_mirror ? term(i, j) + term(j, i) : term(i, j);
      [[maybe_unused]] const volatile Real value = alpha * sum + *call.c.at<Real>(i, j);
    }
  }
}

}  // namespace

Findings inspect(const RealGemm& gemm) {
  if (gemm.type == ANYGEMM_F64) return Inspection<double, double>(gemm).run();
  return gemm.type == ANYGEMM_BF16 ? Inspection<uint16_t, float>(gemm).run()
                                   : Inspection<float, float>(gemm).run();
}

int exceptions_of_update(const Call& call, const std::byte* result) {
  return exceptions_in([&] {
    if (is_double(call.type)) {
      repeat_unusual_elements(call, reinterpret_cast<const double*>(result));
    } else {
      repeat_unusual_elements(call, reinterpret_cast<const float*>(result));
    }
  });
}

}  // namespace anygemm::blas
