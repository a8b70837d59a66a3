// Tests the CPU's portable GEMM against the reference.
#include "host/cpu/portable/gemm.h"

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "host/ops/gemm/portable.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using host::CpuOptions;
using host::Layout;
using host::Operand;
using host::Problem;
using host::Type;

std::vector<std::byte> result_of(const Case& test_case, const CpuOptions& options) {
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  portable_gemm(test_case.problem(), test_case.host_operands(d), options);
  return d;
}

void check_right_and_alike(const Case& test_case) {
  const std::vector<std::byte> d = result_of(test_case, {.thread_count = 1});
  INFO(test_case.description());
  check_passed(test_case.verdict(d));
  CHECK((result_of(test_case, {.thread_count = 3}) == d));
  for (const host::VectorWidth width : host::kVectorWidths) {
    CAPTURE(width_name(width));
    if (cpu_has(width)) CHECK((result_of(test_case, {4, width, true}) == d));
  }
}

TEST_CASE("Random portable GEMMs on the CPU are within the reference's tolerance", "[portable]") {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Problem problem = random_problem(seed, {.max_dimension = seed % 5 == 0 ? 1400U : 100U,
                                            .quantized = seed % 3 == 1,
                                            .int8 = seed % 3 == 2,
                                            .routed = seed % 4 == 3});
    if (problem.activation != host::Activation::none) problem.activation = host::Activation::relu;
    problem.determinism = host::Determinism::portable;
    check_right_and_alike(Case(problem, random_case_options(seed)));
  }
}

TEST_CASE("The CPU's blocks, teams and windows of batches cover D", "[portable]") {
  const std::vector<Problem> problems{
      {.m = 530, .n = 401, .k = 40, .beta = 1, .bias = host::Bias::per_row},
      {.m = 390,
       .n = 1030,
       .k = 9,
       .a = {.type = Type::f16, .layout = Layout::column_major},
       .d = {.type = Type::bf16}},
      {.m = 520, .n = 390, .k = 32, .a = {.type = Type::q8_0}, .narrowing = {.int8 = true}},
      {.m = 600,
       .n = 400,
       .k = 5,
       .a = {.type = Type::i8},
       .b = {.type = Type::i8},
       .has_a_scales = true,
       .has_b_scales = true},
      {.m = 40,
       .n = 1,
       .k = 64,
       .batch_count = {3, 500},
       .a = {.type = Type::w4, .batch_stride = {40 * 64, 0}},
       .b = {.batch_stride = {0, 64}},
       .d = {.batch_stride = {40, 120}},
       .routing = {.experts = 3, .id_stride = {1, 3}}},
      {.m = 2,
       .n = 1,
       .k = 3,
       .batch_count = {131, 130},
       .a = {.batch_stride = {6, 0}},
       .b = {.batch_stride = {0, 3}},
       .d = {.batch_stride = {2, 262}}},
  };
  for (const Problem& problem : problems) check_right_and_alike(Case(problem, {.stray_ids = true}));
}

TEST_CASE("An i8 sum on the CPU wraps", "[portable]") {
  constexpr uint64_t kLength = 140000;
  Case test_case({.m = 1,
                  .n = 1,
                  .k = kLength,
                  .a = {.type = Type::i8},
                  .b = {.type = Type::i8},
                  .d = {.type = Type::i32}});
  for (const Operand operand : {Operand::a, Operand::b})
    test_case.fill(operand, [](uint64_t, uint64_t) { return -128; });
  CHECK(test_case.result(result_of(test_case, {}), 0, 0) == kLength * 128 * 128 - 0x1p32);
}

TEST_CASE("The CPU refuses by name what has no portable form", "[portable]") {
  const Problem plain{.m = 2, .n = 2, .k = 2};
  const Case test_case(plain);
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  const auto check_refusal = [&](const char* words, auto change) {
    Problem problem = plain;
    change(problem);
    CHECK_THROWS_WITH(portable_gemm(problem, test_case.host_operands(d)),
                      Catch::Matchers::ContainsSubstring(words));
    CHECK((d == test_case.bytes(Operand::d)));
  };
  check_refusal("f64",
                [](Problem& problem) { problem.a.type = problem.b.type = problem.d.type = Type::f64; });
  check_refusal("a is packed", [](Problem& problem) { problem.a.packing = host::Packing::plain; });
  check_refusal("b is packed", [](Problem& problem) { problem.b.packing = host::Packing::plain; });
  check_refusal("a is too small", [](Problem& problem) { problem.k = 3; });
}

TEST_CASE("nearest_f32_bits agrees with a cast", "[portable]") {
  uint64_t wrong = 0;
  const auto compare = [&](double value) {
    for (const double x : {value, -value}) {
      if (host::nearest_f32_bits(x) != std::bit_cast<uint32_t>(static_cast<float>(x))) ++wrong;
    }
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  for (int exponent = -160; exponent <= 130; ++exponent) {
    // Few bits, so that many lie exactly between two floats, subnormal ones included.
    for (int bits = 0; bits <= 52; ++bits) {
      const uint64_t one = uint64_t{1} << bits;
      for (const uint64_t fraction : {uint64_t{0}, one - 1, random() % one, random() % one}) {
        const double value = std::ldexp(static_cast<double>(one + fraction), exponent - bits);
        for (const double x : {value, std::nextafter(value, 0), std::nextafter(value, kInfinity)}) compare(x);
      }
    }
  }
  for (const double x : {0.0, 5e-324, 1e-300, 1e300, kInfinity}) compare(x);
  CHECK(wrong == 0);
  CHECK(host::nearest_f32_bits(std::numeric_limits<double>::quiet_NaN()) == 0x7fc00000);
}

}  // namespace
}  // namespace anygemm::test
