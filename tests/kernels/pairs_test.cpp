// f32 as pairs of f16: as accurate as f32, and true f32 wherever it would not be.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <functional>
#include <limits>

#include "host/cpu/reference/random.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/planner.h"
#include "tests/kernels/harness.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;
using Values = std::function<double(uint64_t line, uint64_t depth)>;

constexpr uint64_t kRows = 70;
constexpr uint64_t kColumns = 40;
constexpr uint64_t kDepth = 1030;

Kernel pairs_kernel() {
  return {.family = Family::matrix,
          .mma_shape = main_mma_shape(device().facts(), MmaType::f16).value_or(Extent()),
          .grid = {2, 2, 1},
          .fragments = {1, 1, 2},
          .a_packed = true,
          .b_packed = true,
          .split_f16 = true};
}

Problem pairs_problem(Majors majors = {}) {
  Problem problem = dense_problem(kRows, kColumns, kDepth, Type::f32, majors);
  problem.narrowing.f16_pairs = true;
  return problem;
}

// Of either sign, with all 24 bits, and times a power of two.
Values full_values(uint64_t seed,
                   const std::function<int(uint64_t line, uint64_t depth, Random&)>& exponent) {
  return [=](uint64_t line, uint64_t depth) {
    Random random(seed, line * kDepth + depth);
    return std::ldexp(static_cast<float>(2 * random.uniform() - 1), exponent(line, depth, random));
  };
}

Values ordinary_values(uint64_t seed) {
  return full_values(seed, [](uint64_t, uint64_t, Random&) { return 0; });
}

struct Inputs {
  Inputs(Values left, Values right) : a(std::move(left)), b(std::move(right)), data(pairs_problem()) {
    data.fill(Operand::a, a);
    data.fill(Operand::b, [&](uint64_t depth, uint64_t column) { return b(column, depth); });
  }

  // Each element's error is relative to the root of its terms' squares, so that small elements count too.
  [[nodiscard]] double error_of(const std::vector<std::byte>& output) const {
    double squares = 0;
    for (uint64_t index = 0; index < kRows * kColumns; ++index) {
      double exact = 0;
      double size = 0;
      for (uint64_t depth = 0; depth < kDepth; ++depth) {
        const double term = a(index / kColumns, depth) * b(index % kColumns, depth);
        exact += term;
        size += term * term;
      }
      if (size != 0)
        squares += std::pow(data.result(output, index / kColumns, index % kColumns) - exact, 2) / size;
    }
    return std::sqrt(squares / (kRows * kColumns));
  }

  [[nodiscard]] std::vector<std::byte> split_f16() const { return output_of(data, forcing(pairs_kernel())); }
  // One chain, as SGEMM adds.
  [[nodiscard]] std::vector<std::byte> in_f32() const {
    return output_of(data, forcing(cases::small_kernel(Family::scalar, data.problem(), device().facts())));
  }

  Values a;
  Values b;
  Case data;
};

TEST_CASE("pairs of f16 are more accurate than an f32 chain", "[device]") {
  require(Feature::matrix_f16);
  const auto by_line = [](uint64_t line, uint64_t, Random&) { return static_cast<int>(line * 7 % 90) - 45; };
  const auto some_tiny = [](uint64_t, uint64_t, Random& random) { return random.one_in(5) ? -30 : 0; };
  const Values rectified = [values = ordinary_values(1)](uint64_t line, uint64_t depth) {
    return line == 3 ? 0 : std::max(values(line, depth), 0.0);
  };
  for (const Inputs& inputs : {Inputs(ordinary_values(1), ordinary_values(2)),
                               Inputs(full_values(1, by_line), full_values(2, by_line)),
                               Inputs(full_values(1, some_tiny), full_values(2, some_tiny)),
                               Inputs(rectified, ordinary_values(2))}) {
    // The fallback would be one chain too, so this also shows that the pairs were used.
    CHECK(inputs.error_of(inputs.split_f16()) < 0.7 * inputs.error_of(inputs.in_f32()));
  }
}

TEST_CASE("the worst inputs that pairs take keep within their bound", "[device]") {
  require(Feature::matrix_f16);
  // A quarter of the terms have two factors that are barely large, and the rest pair a row's largest element
  // with a subnormal f16. All are positive, and lose their last bits in one direction.
  const auto barely_held = [](uint64_t first_largest) {
    return [first_largest](uint64_t line, uint64_t depth) {
      const double mantissa = 1 + static_cast<double>(line % 8) * 0x1p-10 + 0x1p-11 - 0x1p-23;
      const uint64_t place = depth % 8;
      if (place < 2) return std::ldexp(mantissa, 8);
      return std::ldexp(mantissa, place >= first_largest && place < first_largest + 3 ? 14 : -15);
    };
  };
  const Inputs inputs(barely_held(2), barely_held(5));
  const std::vector<std::byte> output = inputs.split_f16();
  REQUIRE((output != inputs.in_f32()));

  const auto unit_depth = static_cast<double>(pairs_kernel().mma_shape.k);
  const double bound = (static_cast<double>(kDepth) / unit_depth + 5 * unit_depth / 4 + 10) * 0x1p-23;
  for (uint64_t row = 0; row < kRows; ++row) {
    for (uint64_t column = 0; column < kColumns; ++column) {
      double exact = 0;
      for (uint64_t depth = 0; depth < kDepth; ++depth)
        exact += inputs.a(row, depth) * inputs.b(column, depth);
      REQUIRE(std::abs(inputs.data.result(output, row, column) / exact - 1) <= bound);
    }
  }
}

TEST_CASE("inputs that pairs cannot hold get the bits of true f32", "[device]") {
  require(Feature::matrix_f16);
  const auto scattered = [](uint64_t, uint64_t, Random& random) {
    return static_cast<int>(random.below(80)) - 40;
  };
  // Every term is of one size, but half of each factor's elements are far below its largest.
  const auto opposed = [](int sign) {
    return [sign](uint64_t, uint64_t depth, Random&) { return depth % 2 == 0 ? 20 * sign : -20 * sign; };
  };
  const auto far_out = [](int exponent) {
    return [exponent](uint64_t, uint64_t, Random&) { return exponent; };
  };
  const Values identity = [](uint64_t line, uint64_t depth) { return line == depth ? 1 : 0; };
  for (const Inputs& inputs : {Inputs(full_values(1, scattered), full_values(2, scattered)),
                               Inputs(full_values(1, opposed(1)), full_values(2, opposed(-1))),
                               Inputs(full_values(1, far_out(100)), full_values(2, far_out(-90))),
                               Inputs(ordinary_values(1), identity)}) {
    CHECK((inputs.split_f16() == inputs.in_f32()));
  }
}

TEST_CASE("an infinity or a NaN reaches its own row, and sends only its own tiles to f32", "[device]") {
  require(Feature::matrix_f16);
  const Values with_specials = [values = ordinary_values(1)](uint64_t line, uint64_t depth) {
    if (line == 1 && depth == kDepth - 1) return std::numeric_limits<double>::infinity();
    return line == 2 && depth == 5 ? std::numeric_limits<double>::quiet_NaN() : values(line, depth);
  };
  const Inputs hostile(with_specials, ordinary_values(2));
  const Inputs tame(ordinary_values(1), ordinary_values(2));
  const std::vector<std::byte> output = hostile.split_f16();
  const std::vector<std::byte> tame_pairs = tame.split_f16();
  const std::vector<std::byte> tame_f32 = tame.in_f32();
  for (uint64_t column = 0; column < kColumns; ++column) {
    const auto at = [&](const std::vector<std::byte>& bytes, uint64_t row) {
      return tame.data.result(bytes, row, column);
    };
    CHECK(at(output, 1) ==
          std::copysign(std::numeric_limits<double>::infinity(), hostile.b(column, kDepth - 1)));
    CHECK(std::isnan(at(output, 2)));
    CHECK(at(output, 0) == at(tame_f32, 0));
    CHECK(at(output, kRows - 1) == at(tame_pairs, kRows - 1));
  }
}

TEST_CASE("pairs and their fallback share splits, slices, batches and the epilogue", "[device][wide]") {
  require(Feature::matrix_f16);
  Problem problem = pairs_problem({.a_along_k = false, .b_along_k = false, .d_along_m = false});
  problem.batch_count = {2, 1};
  problem.a.batch_stride[0] = kRows * kDepth;
  problem.c.batch_stride[0] = problem.d.batch_stride[0] = kRows * kColumns;
  problem.alpha = -0.75;
  problem.beta = 2;
  problem.bias = Bias::per_row;
  Case test_case(problem);
  // The first rows fall back, and the last do not.
  test_case.fill(Operand::a, full_values(1, [](uint64_t line, uint64_t depth, Random&) {
                   return line == 0 && depth == 0 ? 40 : 0;
                 }));
  for (const uint32_t split : {1U, 3U}) {
    PlanOptions options = forcing(pairs_kernel(), split);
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
