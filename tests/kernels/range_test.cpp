// Rounding an input to f16 costs precision, never range, and nothing rests on a device keeping f16
// subnormals.
#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <deque>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/gemm.h"
#include "host/cpu/reference/random.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shader_interface.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

// Rows of A, or tokens of B.
using Lines = std::function<double(uint64_t line, uint64_t k)>;

double ordinary(uint64_t line, uint64_t k) { return 2 * Random(line, k).uniform() - 1; }

constexpr uint64_t kKindsOfLine = 8;
bool is_ordinary(uint64_t line) { return line % kKindsOfLine == 0 || line % kKindsOfLine == 7; }

// The products of any two stay well within f32.
Lines extreme(uint64_t length) {
  return [length](uint64_t line, uint64_t k) {
    const double value = ordinary(line, k);
    switch (line % kKindsOfLine) {
      case 1:
        return k == line * 37 % length ? 1e5 : value;
      case 2:
        return value * 1e-8;
      case 3:
        return k == length - 1 ? -3e12 : value;
      case 4:
        return value * 1e-14;
      case 5:
        return value * 1e9;
      case 6:
        return k < length / 2 ? 0 : value * 1e-6;
      default:
        return value;
    }
  };
}

void fill_tokens(Case& test_case, const Lines& tokens) {
  test_case.fill(Operand::b, [&](uint64_t k, uint64_t column) { return tokens(column, k); });
}

// The largest relative error of a row or of a column, by its norm. Unlike a verdict, it owes nothing to the
// library's own account of how rows are scaled.
double worst_line_error(const Case& test_case, const std::vector<std::byte>& output, Operand lines) {
  const Problem& problem = test_case.problem();
  std::vector<std::byte> exact = test_case.bytes(Operand::d);
  reference_gemm(problem, test_case.host_operands(exact));
  const bool by_row = lines == Operand::a;
  double worst = 0;
  for (uint64_t line = 0; line < (by_row ? problem.m : problem.n); ++line) {
    double errors = 0;
    double sizes = 0;
    for (uint64_t across = 0; across < (by_row ? problem.n : problem.m); ++across) {
      const auto [row, column] = by_row ? std::pair(line, across) : std::pair(across, line);
      const double expected = test_case.result(exact, row, column);
      errors += std::pow(test_case.result(output, row, column) - expected, 2);
      sizes += expected * expected;
    }
    const double error = std::sqrt(errors / sizes);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

// Twice the spacing of f16 at 1.
constexpr double kUsualError = 0x1p-9;

std::vector<std::byte> checked_output(const ResidentCase& resident, const PlanOptions& options,
                                      Operand lines = Operand::b) {
  const cases::Output output = resident.run_guarded(options);
  check_passed(output.verdict(resident.source()));
  CHECK(worst_line_error(resident.source(), output.bytes, lines) < kUsualError);
  return output.bytes;
}

Problem narrowed(Type weights, uint64_t m, uint64_t n, uint64_t k, Majors majors = {}) {
  Problem problem =
      is_quantized(weights) ? quantized_problem(m, n, k, weights) : dense_problem(m, n, k, Type::f32, majors);
  problem.a.type = weights;
  problem.narrowing.f16 = true;
  return problem;
}

Kernel matrix_kernel(const Problem& problem) {
  return cases::small_kernel(Family::matrix, problem, device().facts());
}

// No step fits this budget, so every dispatch is suspended after one.
PlanOptions in_single_steps(PlanOptions options) {
  options.slice_seconds = 1e-9;
  return options;
}

void check_tokens_keep_range(const Problem& problem, const PlanOptions& options) {
  Case test_case(problem);
  fill_tokens(test_case, ordinary);
  const std::vector<std::byte> among_ordinary = ResidentCase(test_case).run_guarded(options).bytes;
  fill_tokens(test_case, extreme(problem.k));
  const std::vector<std::byte> among_extreme = checked_output(ResidentCase(test_case), options);
  uint64_t disturbed = 0;
  for (uint64_t at = 0; at < problem.m * problem.n; ++at) {
    const uint64_t row = at % problem.m;
    const uint64_t token = at / problem.m;
    if (is_ordinary(token) &&
        test_case.result(among_ordinary, row, token) != test_case.result(among_extreme, row, token)) {
      ++disturbed;
    }
  }
  CHECK(disturbed == 0);
}

TEST_CASE("large and tiny tokens keep their precision, and leave their neighbours alone", "[device][range]") {
  require(Feature::matrix_f16);
  for (const Type weights : {Type::q4_k, Type::f16}) {
    const Problem problem = narrowed(weights, 128, 33, 512);
    check_tokens_keep_range(problem, forcing(matrix_kernel(problem)));
  }
}

TEST_CASE("tokens keep their range on every load path into a matrix unit", "[device][range][wide]") {
  require(Feature::matrix_f16);
  for (const bool along_k : {true, false}) {
    for (const Type tokens : {Type::f32, Type::bf16}) {
      Problem problem = narrowed(Type::f16, 70, 41, 333, {true, along_k, true});
      problem.b.type = tokens;
      Kernel kernel = matrix_kernel(problem);
      check_tokens_keep_range(problem, forcing(kernel, tokens == Type::f32 ? 1 : 3));
      kernel.b_packed = true;
      check_tokens_keep_range(problem, forcing(kernel));
    }
  }
}

TEST_CASE("rows of both dense inputs keep their range at once", "[device][range]") {
  require(Feature::matrix_f16);
  const Problem problem = narrowed(Type::f32, 70, 41, 333, {false, true, false});
  for (const bool packs_a : {false, true}) {
    Kernel kernel = matrix_kernel(problem);
    kernel.a_packed = packs_a;
    Case test_case(problem);
    test_case.fill(Operand::a, [&](uint64_t row, uint64_t k) { return extreme(problem.k)(row + 64, k); });
    checked_output(ResidentCase(test_case), forcing(kernel), Operand::a);
    fill_tokens(test_case, extreme(problem.k));
    check_case(test_case, forcing(kernel));
  }
}

TEST_CASE("activations that the caller packs keep their range, at any k", "[device][range]") {
  require(Feature::matrix_f16);
  for (const uint64_t k : {uint64_t{96}, (kMostAmaxSlots + 1) * kAmaxChunkLength + 5}) {
    Case test_case(narrowed(Type::f16, 40, 9, k));
    fill_tokens(test_case, extreme(k));
    ResidentCase resident(test_case);
    resident.pack(Operand::b);
    REQUIRE(resident.problem().b.packing == Packing::f16_fragments);
    checked_output(resident, forcing(matrix_kernel(resident.problem())));
  }
}

TEST_CASE("the time budget changes no bit of scaled rows", "[device][range][wide]") {
  require(Feature::matrix_f16);
  for (const auto& [weights, split] : {std::pair{Type::q4_k, 1U}, {Type::f16, 2U}}) {
    Case test_case(narrowed(weights, 64, 41, 768));
    fill_tokens(test_case, extreme(768));
    const ResidentCase resident(test_case);
    const PlanOptions options = forcing(matrix_kernel(test_case.problem()), split);
    REQUIRE(make_plan(test_case.problem(), device().facts(), in_single_steps(options)).slices.size() > 2);
    CHECK((checked_output(resident, options) == checked_output(resident, in_single_steps(options))));
  }
}

TEST_CASE("at the batch level, a scaled token has the same bits in every kernel and alone",
          "[device][range][batch][wide]") {
  require(Feature::matrix_f16);
  Problem problem = narrowed(Type::f16, 64, 19, 1187);
  problem.determinism = Determinism::batch;
  Case test_case(problem);
  fill_tokens(test_case, extreme(problem.k));
  const ResidentCase resident(test_case);
  const std::vector<std::byte> expected = checked_output(resident, {});

  // One kernel for each way of reading B, and of computing the interleaved partial sums.
  std::vector<std::tuple<bool, bool, bool>> ways;
  for (const Kernel& kernel : legal_kernels(Family::matrix, problem)) {
    for (const uint32_t split : {1U, kMaxSplitK}) {
      const Candidate forced = rank_candidates(problem, device().facts(), forcing(kernel, split)).at(0);
      const std::tuple way{kernel.b_packed, kernel.grid.k > 1, parse_kernel(forced.kernel).split > 1};
      if (!forced.rejection.empty() || (on_software_driver() && std::ranges::count(ways, way) != 0)) continue;
      ways.push_back(way);
      CAPTURE(forced.kernel);
      CHECK((resident.run_guarded({.forced_kernel = forced.kernel}).bytes == expected));
    }
  }
  CHECK(ways.size() > 2);
  CHECK((resident.run_guarded(in_single_steps({})).bytes == expected));

  problem.n = 1;
  for (uint64_t token = 0; token < kKindsOfLine; ++token) {
    Case alone(problem);
    fill_tokens(alone, [&](uint64_t, uint64_t k) { return extreme(problem.k)(token, k); });
    const std::vector<std::byte> output = output_of(alone);
    for (uint64_t row = 0; row < problem.m; ++row)
      REQUIRE(alone.result(output, row, 0) == test_case.result(expected, row, token));
  }
}

TEST_CASE("rows and tokens keep their range in f16 dot products, under any time budget", "[.dot2]") {
  REQUIRE(device().facts().f16_dot_product);
  for (const bool along_k : {true, false}) {
    Problem problem = narrowed(Type::f32, 70, 41, 333, {along_k, along_k, along_k});
    problem.b.type = along_k ? Type::f32 : Type::bf16;
    const PlanOptions options =
        forcing(cases::small_kernel(Family::dot2, problem, device().facts()), along_k ? 1 : 3);
    check_tokens_keep_range(problem, options);

    Case test_case(problem);
    test_case.fill(Operand::a, [&](uint64_t row, uint64_t k) { return extreme(problem.k)(row + 64, k); });
    const ResidentCase resident(test_case);
    REQUIRE(make_plan(problem, device().facts(), in_single_steps(options)).slices.size() > 2);
    CHECK((checked_output(resident, options, Operand::a) ==
           checked_output(resident, in_single_steps(options), Operand::a)));
  }
}

TEST_CASE("routed tokens and groups keep their range", "[device][range][experts][wide]") {
  require(Feature::matrix_f16);
  Problem routed = cases::routed_problem(Type::q4_k, {5, 2, 23});
  routed.narrowing.f16 = true;
  Case test_case(routed, {.stray_ids = true});
  // All columns are column 0 of their own batch, and are filled one after another.
  uint64_t filled = 0;
  test_case.fill(Operand::b, [&](uint64_t k, uint64_t) { return extreme(routed.k)(filled++ / routed.k, k); });
  check_case(test_case, forcing(matrix_kernel(routed)));

  std::deque<Case> groups;
  std::deque<ResidentCase> residents;
  std::vector<Problem> problems;
  std::vector<Operands> operands;
  for (const uint64_t k : {40, 333, 96}) {
    fill_tokens(groups.emplace_back(narrowed(Type::f16, 70, 9 + k % 7, k)), extreme(k));
    problems.push_back(groups.back().problem());
    operands.push_back(residents.emplace_back(groups.back()).operands());
  }
  device().run(device().prepare(problems, forcing(matrix_kernel(problems[0]))), operands);
  for (const ResidentCase& resident : residents)
    CHECK(worst_line_error(resident.source(), resident.output(), Operand::b) < kUsualError);
}

// Of the usual size, where most scales of some formats are subnormal in f16; and at both ends of the scales'
// range.
void check_weights(Type format, Family family, bool packs) {
  const Problem problem = quantized_problem_for(family, 128, 11, 1024, format);
  if (!small_kernel(family, problem)) return;
  CAPTURE(info(format).name, family_name(family), packs);
  for (const Data data : {Data::random, Data::tiny_a, Data::huge_a}) {
    const Case test_case(problem, {.data = data});
    ResidentCase resident(test_case);
    if (packs) resident.pack(Operand::a);
    const PlanOptions options = forcing(cases::small_kernel(family, resident.problem(), device().facts()));
    if (family == Family::dot) {
      resident.check_run(options);
    } else {
      checked_output(resident, options);
    }
  }
}

TEST_CASE("weights keep their range, subnormal scales included", "[device][range][subnormals]") {
  const MaskedFacts masked(with_dot_product());
  check_weights(Type::q5_k, Family::vector, false);
  check_weights(Type::q6_k, Family::dot, false);
  check_weights(Type::q5_k, Family::matrix, true);
  check_weights(Type::mxfp4, Family::matrix, false);
}

TEST_CASE("weights of every format keep their range in every family",
          "[device][range][subnormals][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type)) continue;
    for (const Family family : {Family::scalar, Family::vector, Family::dot, Family::matrix})
      check_weights(format.type, family, false);
    check_weights(format.type, Family::matrix, true);
  }
}

TEST_CASE("subnormal f16 inputs and outputs are kept", "[device][range][subnormals]") {
  Problem problem = dense_problem(37, 19, 70, Type::f16);
  problem.c.type = problem.d.type = problem.bias_type = Type::f16;
  problem.beta = 1;
  problem.bias = Bias::per_row;
  Case test_case(problem, {.data = Data::exact});
  const auto least_times = [](uint64_t count) { return static_cast<double>(count) * 0x1p-24; };
  test_case.fill(Operand::a, [&](uint64_t row, uint64_t k) { return least_times((row + k) % 5); });
  test_case.fill(Operand::b, [](uint64_t k, uint64_t column) { return (k + column) % 3 == 0 ? 1 : 0; });
  test_case.fill(Operand::c, [&](uint64_t row, uint64_t column) { return least_times(row + column); });
  test_case.fill(Operand::bias, [&](uint64_t, uint64_t row) { return least_times(3 * row); });
  std::vector<std::byte> exact = test_case.bytes(Operand::d);
  reference_gemm(problem, test_case.host_operands(exact));
  REQUIRE(test_case.result(exact, 0, 0) > 0);
  REQUIRE(test_case.result(exact, problem.m - 1, problem.n - 1) < 0x1p-14);
  for (const Kernel& kernel : small_kernels(problem)) {
    CAPTURE(name_of(kernel));
    CHECK((output_of(test_case, forcing(kernel)) == exact));
  }
}

}  // namespace
}  // namespace anygemm::test
