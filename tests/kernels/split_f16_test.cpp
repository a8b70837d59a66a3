// Split-f16, which multiplies f32 as pairs of f16: as accurate as f32, and true f32 wherever it would not be.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <functional>
#include <limits>

#include "host/cpu/reference/random.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/planner.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;
using Values = std::function<double(uint64_t row, uint64_t k)>;

constexpr uint64_t kRows = 70;
constexpr uint64_t kColumns = 40;
constexpr uint64_t kLength = 1030;

Kernel split_f16_kernel() {
  return {.family = Family::matrix,
          .mma_shape = main_mma_shape(device().facts(), MmaType::f16).value_or(Extent()),
          .grid = {2, 2, 1},
          .fragments = {1, 1, 2},
          .a_packed = true,
          .b_packed = true,
          .split_f16 = true};
}

Problem split_f16_problem(Majors majors = {}) {
  Problem problem = dense_problem(kRows, kColumns, kLength, Type::f32, majors);
  problem.narrowing.f16_pairs = true;
  return problem;
}

// Of either sign, with all 24 bits, and times a power of two.
Values full_values(uint64_t seed, const std::function<int(uint64_t row, uint64_t k, Random&)>& exponent) {
  return [=](uint64_t row, uint64_t k) {
    Random random(seed, row * kLength + k);
    return std::ldexp(static_cast<float>(2 * random.uniform() - 1), exponent(row, k, random));
  };
}

Values ordinary_values(uint64_t seed) {
  return full_values(seed, [](uint64_t, uint64_t, Random&) { return 0; });
}

struct Inputs {
  Inputs(Values left, Values right) : a(std::move(left)), b(std::move(right)), data(split_f16_problem()) {
    data.fill(Operand::a, a);
    data.fill(Operand::b, [&](uint64_t k, uint64_t column) { return b(column, k); });
  }

  // Each element's error is relative to the root of its terms' squares, so that small elements count too.
  [[nodiscard]] double error_of(const std::vector<std::byte>& output) const {
    double squares = 0;
    for (uint64_t index = 0; index < kRows * kColumns; ++index) {
      double exact = 0;
      double size = 0;
      for (uint64_t k = 0; k < kLength; ++k) {
        const double term = a(index / kColumns, k) * b(index % kColumns, k);
        exact += term;
        size += term * term;
      }
      if (size != 0)
        squares += std::pow(data.result(output, index / kColumns, index % kColumns) - exact, 2) / size;
    }
    return std::sqrt(squares / (kRows * kColumns));
  }

  [[nodiscard]] std::vector<std::byte> split_f16() const {
    return output_of(data, forcing(split_f16_kernel()));
  }
  // One running sum, as SGEMM adds.
  [[nodiscard]] std::vector<std::byte> in_f32() const {
    return output_of(data, forcing(cases::small_kernel(Family::scalar, data.problem(), device().facts())));
  }

  Values a;
  Values b;
  Case data;
};

TEST_CASE("split-f16 is more accurate than a running sum in f32", "[device]") {
  require(Feature::matrix_f16);
  const auto by_row = [](uint64_t row, uint64_t, Random&) { return static_cast<int>(row * 7 % 90) - 45; };
  const auto some_tiny = [](uint64_t, uint64_t, Random& random) { return random.one_in(5) ? -30 : 0; };
  const Values rectified = [values = ordinary_values(1)](uint64_t row, uint64_t k) {
    return row == 3 ? 0 : std::max(values(row, k), 0.0);
  };
  for (const Inputs& inputs : {Inputs(ordinary_values(1), ordinary_values(2)),
                               Inputs(full_values(1, by_row), full_values(2, by_row)),
                               Inputs(full_values(1, some_tiny), full_values(2, some_tiny)),
                               Inputs(rectified, ordinary_values(2))}) {
    // The fallback would be one running sum too, so this also shows that split-f16 was used.
    CHECK(inputs.error_of(inputs.split_f16()) < 0.7 * inputs.error_of(inputs.in_f32()));
  }
}

TEST_CASE("the worst inputs that split-f16 takes keep within its bound", "[device]") {
  require(Feature::matrix_f16);
  // A quarter of the terms have two factors that are barely large, and the rest pair a row's largest element
  // with a subnormal f16. All are positive, and lose their last bits in one direction.
  const auto barely_held = [](uint64_t first_largest) {
    return [first_largest](uint64_t row, uint64_t k) {
      const double mantissa = 1 + static_cast<double>(row % 8) * 0x1p-10 + 0x1p-11 - 0x1p-23;
      const uint64_t place = k % 8;
      if (place < 2) return std::ldexp(mantissa, 8);
      return std::ldexp(mantissa, place >= first_largest && place < first_largest + 3 ? 14 : -15);
    };
  };
  const Inputs inputs(barely_held(2), barely_held(5));
  const std::vector<std::byte> output = inputs.split_f16();
  REQUIRE((output != inputs.in_f32()));

  const auto mma_k = static_cast<double>(split_f16_kernel().mma_shape.k);
  const double bound = (static_cast<double>(kLength) / mma_k + 5 * mma_k / 4 + 10) * 0x1p-23;
  for (uint64_t row = 0; row < kRows; ++row) {
    for (uint64_t column = 0; column < kColumns; ++column) {
      double exact = 0;
      for (uint64_t k = 0; k < kLength; ++k) exact += inputs.a(row, k) * inputs.b(column, k);
      REQUIRE(std::abs(inputs.data.result(output, row, column) / exact - 1) <= bound);
    }
  }
}

TEST_CASE("inputs that split-f16 cannot represent get the bits of true f32", "[device]") {
  require(Feature::matrix_f16);
  const auto scattered = [](uint64_t, uint64_t, Random& random) {
    return static_cast<int>(random.below(80)) - 40;
  };
  // Every term is of one size, but half of each factor's elements are far below its largest.
  const auto opposed = [](int sign) {
    return [sign](uint64_t, uint64_t k, Random&) { return k % 2 == 0 ? 20 * sign : -20 * sign; };
  };
  const auto far_out = [](int exponent) {
    return [exponent](uint64_t, uint64_t, Random&) { return exponent; };
  };
  const Values identity = [](uint64_t row, uint64_t k) { return row == k ? 1 : 0; };
  for (const Inputs& inputs : {Inputs(full_values(1, scattered), full_values(2, scattered)),
                               Inputs(full_values(1, opposed(1)), full_values(2, opposed(-1))),
                               Inputs(full_values(1, far_out(100)), full_values(2, far_out(-90))),
                               Inputs(ordinary_values(1), identity)}) {
    CHECK((inputs.split_f16() == inputs.in_f32()));
  }
}

TEST_CASE("an infinity or a NaN reaches its own row, and sends only its own tiles to f32", "[device]") {
  require(Feature::matrix_f16);
  const Values with_specials = [values = ordinary_values(1)](uint64_t row, uint64_t k) {
    if (row == 1 && k == kLength - 1) return std::numeric_limits<double>::infinity();
    return row == 2 && k == 5 ? std::numeric_limits<double>::quiet_NaN() : values(row, k);
  };
  const Inputs hostile(with_specials, ordinary_values(2));
  const Inputs ordinary(ordinary_values(1), ordinary_values(2));
  const std::vector<std::byte> output = hostile.split_f16();
  const std::vector<std::byte> ordinary_split = ordinary.split_f16();
  const std::vector<std::byte> ordinary_f32 = ordinary.in_f32();
  for (uint64_t column = 0; column < kColumns; ++column) {
    const auto at = [&](const std::vector<std::byte>& bytes, uint64_t row) {
      return ordinary.data.result(bytes, row, column);
    };
    CHECK(at(output, 1) ==
          std::copysign(std::numeric_limits<double>::infinity(), hostile.b(column, kLength - 1)));
    CHECK(std::isnan(at(output, 2)));
    CHECK(at(output, 0) == at(ordinary_f32, 0));
    CHECK(at(output, kRows - 1) == at(ordinary_split, kRows - 1));
  }
}

TEST_CASE("split-f16 and its fallback share split-K, slices, batches and the epilogue", "[device][wide]") {
  require(Feature::matrix_f16);
  Problem problem = split_f16_problem({.a_along_k = false, .b_along_k = false, .d_along_m = false});
  problem.batch_count = {2, 1};
  problem.a.batch_stride[0] = kRows * kLength;
  problem.c.batch_stride[0] = problem.d.batch_stride[0] = kRows * kColumns;
  problem.alpha = -0.75;
  problem.beta = 2;
  problem.bias = Bias::per_row;
  Case test_case(problem);
  // The first rows fall back, and the last do not.
  test_case.fill(Operand::a, full_values(1, [](uint64_t row, uint64_t k, Random&) {
                   return row == 0 && k == 0 ? 40 : 0;
                 }));
  for (const uint32_t split : {1U, 3U}) {
    PlanOptions options = forcing(split_f16_kernel(), split);
    check_case(test_case, options);
    const std::vector<std::byte> whole = output_of(test_case, options);
    options.slice_seconds = 1e-4;
    options.load_percent = 50;
    REQUIRE(make_plan(problem, device().facts(), options).slices.size() > 4);
    CHECK((output_of(test_case, options) == whole));
  }
}

}  // namespace
}  // namespace anygemm::test
