// Tests the error bounds of quantized weights. The decoders themselves are compared with another
// implementation in tests/cli/test_quantized.py.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <vector>

#include "host/core/error.h"
#include "host/cpu/reference/screen.h"
#include "host/cpu/reference/stored.h"
#include "tests/reference/result.h"

namespace anygemm::test {
namespace {

using host::kSubBlockLength;
using host::Operand;
using host::Problem;
using host::SubBlock;
using host::Type;

std::vector<Problem> in_each_format(uint64_t m, uint64_t n, uint64_t k, host::Narrowing narrowing = {}) {
  std::vector<Problem> problems;
  for (const host::TypeInfo& type : host::kTypes) {
    if (!is_quantized(type.type) || (narrowing.int8 && is_fp8(type.type))) continue;
    problems.push_back({.m = m,
                        .n = n,
                        .k = k,
                        .a = {.type = type.type},
                        .narrowing = narrowing,
                        .groups = {.size = 64, .has_zeros = !is_fp8(type.type)}});
  }
  return problems;
}

std::vector<double> weights_of(Result& result) {
  const Problem& problem = result.test_case.problem();
  host::Panel a;
  read_panel(problem, result.operands(), Operand::a, {}, {0, problem.m}, {0, problem.k}, a);
  return a.values();
}

double truncated_to_f16(double x) {
  return std::abs(x) < 0x1p-14 ? std::trunc(x * 0x1p24) * 0x1p-24 : truncated(x, 11);
}

// The worst devices that the bounds admit. Each gives one sub-block's part of a sum.
struct Row {
  Type type;
  double largest_scale = 0;
};
using Arithmetic = double (*)(Row, const SubBlock&, const double* b);

double in_f16(Row row, const SubBlock& sub_block, const double* b) {
  const double centre = centre_of(row.type);
  const double unit = has_small_values(row.type) ? 256 : 1;
  // Rows of these formats are scaled up, at least until their largest scale is a normal number.
  double boost = 1;
  const double least_scale = has_small_values(row.type) ? 0x1p-8 : 0x1p-14;
  while ((has_codebook(row.type) || is_fp8(row.type)) && row.largest_scale != 0 &&
         boost * unit * row.largest_scale < least_scale)
    boost *= 2;
  double sum = 0;
  for (size_t i = 0; i < kSubBlockLength; ++i) {
    const double scale = boost * sub_block.scale(i);
    const double product =
        truncated_to_f16((sub_block.values[i] - centre) / unit * truncated_to_f16(unit * scale));
    const double weight =
        truncated_to_f16(product + truncated_to_f16(boost * sub_block.offset(i) + centre * scale));
    sum += weight * truncated_to_f16(b[i]) / boost;
  }
  return sum;
}

template <int kLargest>
double in_integers(Row /*row*/, const SubBlock& sub_block, const double* b) {
  double largest = 0;
  for (size_t i = 0; i < kSubBlockLength; ++i) largest = std::max(largest, std::abs(b[i]));
  const double step = truncated(largest / kLargest, 24);
  double scaled = 0;
  std::array<double, 2> b_sums{};
  for (size_t i = 0; i < kSubBlockLength; ++i) {
    scaled += sub_block.scale(i) * sub_block.values[i] * std::rint(b[i] / step);
    b_sums.at(2 * i / kSubBlockLength) += std::rint(b[i] / step);
  }
  const auto part = [&](size_t half) {
    return sub_block.offsets.at(half) * truncated(step * b_sums.at(half), 24);
  };
  return truncated(step * scaled, 24) + truncated(part(0) + part(1), 24);
}

void multiply_by(Arithmetic arithmetic, Result& result) {
  const Problem& problem = result.test_case.problem();
  const host::Operands operands = result.operands();
  const host::StoredWeights weights(problem, operands, {});
  host::Panel b;
  for (uint64_t j = 0; j < problem.n; ++j) {
    read_panel(problem, operands, Operand::b, {}, {0, problem.k}, {j, 1}, b);
    for (uint64_t i = 0; i < problem.m; ++i) {
      Row row{problem.a.type};
      for (uint64_t p = 0; p < problem.k; p += kSubBlockLength) {
        for (const double scale : weights.sub_block(i, p).scales)
          row.largest_scale = std::max(row.largest_scale, std::abs(scale));
      }
      double sum = 0;
      for (uint64_t p = 0; p < problem.k; p += kSubBlockLength) {
        sum = truncated(sum + arithmetic(row, weights.sub_block(i, p), b.row(p)), 24);
      }
      result.set(i, j, sum);
    }
  }
}

bool passes(Arithmetic arithmetic, const Problem& problem, Data data) {
  Result result{Case(problem, {.data = data})};
  multiply_by(arithmetic, result);
  return result.check().passed();
}

TEST_CASE("Random weights are centred and of a model's size, and random bytes fit f16", "[reference]") {
  for (const Problem& problem : in_each_format(64, 1, 1024)) {
    CAPTURE(info(problem.a.type).name);
    Result usual{Case(problem)};
    double sum = 0;
    double squares = 0;
    for (const double weight : weights_of(usual)) {
      sum += weight / (64 * 1024);
      squares += weight * weight / (64 * 1024);
    }
    CHECK(std::abs(sum) < host::kWeightDeviation / 8);
    CHECK(std::abs(std::sqrt(squares) / host::kWeightDeviation - 1) < 0.25);

    Result arbitrary{Case(problem, {.data = Data::random_bytes})};
    const std::vector<double> weights = weights_of(arbitrary);
    CHECK(std::ranges::all_of(weights, [](double x) { return std::abs(x) < 0x1p15; }));
    CHECK(std::ranges::any_of(weights, [](double x) { return std::abs(x) > 1000; }));
    CHECK(std::ranges::any_of(weights, [](double x) { return x != 0 && std::abs(x) < 1e-3; }));
  }
}

TEST_CASE("Weights computed in f16 pass only if that is allowed, and are exact on exact data",
          "[reference]") {
  for (Problem problem : in_each_format(16, 3, 256)) {
    CAPTURE(info(problem.a.type).name);
    CHECK_FALSE(passes(in_f16, problem, Data::random));
    CHECK(passes(in_f16, problem, Data::exact));
    problem.narrowing.f16 = true;
    CHECK(passes(in_f16, problem, Data::random));
    CHECK(passes(in_f16, problem, Data::random_bytes));
  }
}

TEST_CASE("The bound on a weight in f16 holds for each weight alone", "[reference]") {
  for (const Problem& problem : in_each_format(6, 256, 256, {.f16 = true})) {
    CAPTURE(info(problem.a.type).name);
    Case test_case(problem, {.data = Data::random_bytes});
    test_case.fill(Operand::b, [](uint64_t p, uint64_t j) { return p == j ? 1 : 0; });
    Result result(test_case);
    multiply_by(in_f16, result);
    CHECK(result.check().passed());
  }
}

TEST_CASE("B in 8 bits passes only if that is allowed, and in fewer never", "[reference]") {
  for (Problem problem : in_each_format(16, 3, 256)) {
    CAPTURE(info(problem.a.type).name);
    CHECK_FALSE(passes(in_integers<127>, problem, Data::random));
    problem.narrowing.int8 = true;
    if (is_fp8(problem.a.type)) {
      CHECK_FALSE(passes(in_integers<127>, problem, Data::random));
      continue;
    }
    for (const Data data : {Data::random, Data::exact, Data::random_bytes}) {
      CHECK(passes(in_integers<127>, problem, data));
    }
    CHECK_FALSE(passes(in_integers<7>, problem, Data::random));
    CHECK_FALSE(passes(in_integers<126>, problem, Data::exact));
  }
}

TEST_CASE("The screen clears every allowed narrowing, and finds one wrong element", "[reference]") {
  for (const Arithmetic arithmetic : {in_f16, in_integers<127>}) {
    for (const Problem& problem : in_each_format(130, 4, 256, {.f16 = true, .int8 = arithmetic != in_f16})) {
      CAPTURE(info(problem.a.type).name, problem.narrowing.int8);
      Result result{Case(problem)};
      multiply_by(arithmetic, result);
      CHECK(suspect_tiles(problem, result.operands(), {}).empty());
      result.set(129, 2, result.get(129, 2) + 1);
      CHECK(suspect_tiles(problem, result.operands(), {}) == std::vector<uint64_t>{1});
    }
  }
}

TEST_CASE("A packed operand is refused", "[reference]") {
  Result result{Case(in_each_format(2, 2, 32).front())};
  Problem packed = result.test_case.problem();
  packed.a.packing = host::Packing::f16_fragments;
  CHECK_THROWS_AS(check_gemm(packed, result.operands()), host::Error);
  CHECK_THROWS_AS(reference_gemm(packed, result.operands()), host::Error);
}

}  // namespace
}  // namespace anygemm::test
