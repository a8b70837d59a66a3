// Tests the slopes and anygemm_sum_cpu against the committed hashes, and the functions at every vector width.
#include <anygemm.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cfenv>

#include "host/core/hash.h"
#include "host/cpu/portable/operation_cases.h"
#include "host/cpu/portable/rows.h"
#include "host/cpu/portable/sums.h"
#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::VectorWidth;

template <typename Number>
std::vector<Number> drawn(const host::CaseLine& line, std::string_view key, uint64_t length) {
  std::vector<Number> x;
  if (!line.has(key)) return x;
  for (const uint32_t bits : line.draw(key, host::Type::f32, line.count("shape", 0), length))
    x.push_back(line.has("thirds") ? Number{std::bit_cast<float>(bits)} / 3 : std::bit_cast<float>(bits));
  return x;
}

template <typename Number>
uint64_t hash_of(const std::vector<Number>& x) {
  return host::checksum(std::as_bytes(std::span(x)));
}

template <typename Number>
void check_sums(const host::CaseLine& line, anygemm_type public_type, host::Type type) {
  const host::SumProblem problem{type, line.count("shape", 0), line.count("shape", 1),
                                 line.count("shape", 2)};
  const auto x = drawn<Number>(line, "x", problem.length * problem.inner);
  const auto y = drawn<Number>(line, "y", problem.length * problem.inner);
  const Number* factors = y.empty() ? nullptr : y.data();
  std::vector<double> sums(problem.outer * problem.inner);
  std::fesetround(FE_UPWARD);
  const anygemm_status status = anygemm_sum_cpu(public_type, x.data(), factors, sums.data(), problem.outer,
                                                problem.length, problem.inner, nullptr);
  std::fesetround(FE_TONEAREST);
  CHECK(status == ANYGEMM_OK);
  CHECK(hash_of(sums) == line.hash);
  std::ranges::fill(sums, 1.0);
  host::portable_sums(problem, x.data(), factors, sums.data(), VectorWidth::plain);
  CHECK(hash_of(sums) == line.hash);
}

TEST_CASE("the CPU gives the hashes of the operations for training", "[portable]") {
  REQUIRE(host::training_cases().size() >= 19);
  for (const host::CaseLine& line : host::training_cases()) {
    CAPTURE(line.name);
    if (line.has("thirds")) {
      check_sums<double>(line, ANYGEMM_F64, host::Type::f64);
    } else if (line.part("op", 0) == "ordered-sum") {
      check_sums<float>(line, ANYGEMM_F32, host::Type::f32);
    } else {
      std::vector<float> x = drawn<float>(line, "x", line.count("shape", 1));
      apply_cpu(
          line.part("op", 0) == "gelu-slope" ? ANYGEMM_FUNCTION_GELU_SLOPE : ANYGEMM_FUNCTION_GELU_TANH_SLOPE,
          x.data(), x.data(), 1, x.size(), 0);
      CHECK(hash_of(x) == line.hash);
    }
  }
}

TEST_CASE("no function's bits depend on the vector width, or on working in place", "[portable]") {
  for (const host::CaseLine& line : host::operation_cases()) {
    if (!line.has("x") || line.part("op", 0) == "quantize") continue;
    const std::vector<float> x = drawn<float>(line, "x", line.count("shape", 1));
    for (uint32_t function = 0; function <= ANYGEMM_FUNCTION_GELU_TANH_SLOPE; ++function) {
      CAPTURE(line.name, function);
      // One column fewer leaves a tail after the last whole vector.
      const host::RowProblem problem{static_cast<host::RowFunction>(function), line.count("shape", 0),
                                     line.count("shape", 1) - 1, 1e-5};
      std::vector<float> plain = x;
      std::vector<float> widest = x;
      host::portable_rows(problem, plain.data(), plain.data(), VectorWidth::plain);
      host::portable_rows(problem, x.data(), widest.data());
      CHECK(hash_of(plain) == hash_of(widest));
    }
  }
}

TEST_CASE("a sum of no terms is zero, and bad arguments are named", "[portable]") {
  std::array<double, 8> x{1, 1, 1, 1, 1, 1, 1, 1};
  CHECK(anygemm_sum_cpu(ANYGEMM_F32, nullptr, nullptr, x.data(), 2, 0, 3, nullptr) == ANYGEMM_OK);
  CHECK(x == std::array<double, 8>{0, 0, 0, 0, 0, 0, 1, 1});
  CHECK(anygemm_sum_cpu(ANYGEMM_F32, nullptr, nullptr, nullptr, UINT64_MAX, 4, 0, nullptr) == ANYGEMM_OK);
  anygemm_error error;
  const auto check = [&](anygemm_status status, const std::string& words) {
    check_failure(status, error, ANYGEMM_INVALID_ARGUMENT, words);
  };
  check(anygemm_sum_cpu(ANYGEMM_F16, x.data(), nullptr, &x[7], 1, 4, 1, &error), "type");
  check(anygemm_sum_cpu(ANYGEMM_F64, nullptr, nullptr, &x[7], 1, 4, 1, &error), "terms is null");
  check(anygemm_sum_cpu(ANYGEMM_F64, x.data(), nullptr, nullptr, 1, 4, 1, &error), "sums is null");
  check(anygemm_sum_cpu(ANYGEMM_F64, x.data(), nullptr, &x[3], 1, 4, 1, &error), "overlaps terms");
  check(anygemm_sum_cpu(ANYGEMM_F64, x.data(), &x[4], &x[7], 1, 4, 1, &error), "overlaps factors");
  check(anygemm_sum_cpu(ANYGEMM_F64, x.data(), nullptr, &x[7], 1, UINT64_MAX, 1, &error), "memory");
}

}  // namespace
}  // namespace anygemm::test
