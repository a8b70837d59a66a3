// The committed hashes of portable results, on the device's kernels.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "host/cpu/portable/cases.h"
#include "host/cpu/portable/gemm.h"
#include "host/managed/streaming/host_gemm.h"
#include "host/ops/gemm/planner.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

std::vector<PortableCase> cases_of(std::string_view family) {
  std::vector<PortableCase> cases;
  for (const std::string& name : portable_case_names()) {
    if (name.starts_with(std::string(family) + "/")) cases.push_back(portable_case(name));
  }
  REQUIRE(!cases.empty());
  return cases;
}

uint64_t hash_on_device(const PortableCase& test_case, const PlanOptions& options,
                        Determinism level = Determinism::portable) {
  Problem problem = test_case.problem;
  problem.determinism = level;
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  multiply_on_host_memory(device(), problem, test_case.host_operands(output), options);
  return output_hash(problem, output);
}

void check_hash(const PortableCase& test_case, const PlanOptions& options) {
  CAPTURE(test_case.name, options.forced_kernel);
  CHECK(hash_on_device(test_case, options) == test_case.expected_hash);
}

// Quick to compile, and legal on the baseline device.
PlanOptions small_tile(const Problem& problem, uint32_t split) {
  const bool is_quantized_a = is_quantized(problem.a.type);
  const char* name = "scalar-u4x4x4-w8x4x1-r1x1x2-b2";
  if (is_quantized_a)
    name = problem.narrowing.int8 ? "dot-u4x4x32-w8x4x1-r1x1x2-b2" : "scalar-u4x4x4-w8x4x1-r1x1x8-b1";
  return forcing(parse_kernel(name).kernel, split);
}

const PlanOptions kSmallVector{.forced_kernel = "vector-u1x1x32-w2x1x32-r2x4x1-b1"};

// In CI, `anygemm conform` checks the same hashes.
TEST_CASE("every case has its portable hash", "[device][portable][hashes][exhaustive]") {
  const std::vector<std::string> names = portable_case_names();
  REQUIRE(names.size() > 300);
  for (const std::string& name : names) {
    const PortableCase test_case = portable_case(name);
    check_hash(test_case, small_tile(test_case.problem, 1));
    if (test_case.problem.narrowing.int8) check_hash(test_case, kSmallVector);
  }
}

// A GEMV kernel takes a few columns at a time.
void check_gemv_hashes(std::string_view family) {
  constexpr uint64_t kColumns = 3;
  for (const PortableCase& test_case : cases_of(family)) {
    const Problem& whole = test_case.problem;
    REQUIRE(whole.n % kColumns == 0);
    std::vector<std::byte> output = test_case.bytes(Operand::d);
    for (uint64_t column = 0; column < whole.n; column += kColumns) {
      Problem part = whole;
      part.n = kColumns;
      Operands operands = test_case.host_operands(output);
      for (const Operand operand : {Operand::b, Operand::d}) {
        const MatrixView view = view_of(whole, operand);
        const uint64_t skipped = bytes_of(view.type, column * view.column_stride);
        operands[operand].address += skipped;
        operands[operand].bytes -= skipped;
      }
      multiply_on_host_memory(device(), part, operands, {.forced_kernel = "gemv"});
    }
    CAPTURE(test_case.name);
    CHECK(output_hash(whole, output) == test_case.expected_hash);
  }
}

TEST_CASE("the portable GEMV kernel has the hashes", "[device][portable]") {
  for (const char* family : {"q4_k-int8", "mxfp4-int8"}) check_gemv_hashes(family);
}

TEST_CASE("the portable GEMV kernel has the hashes of every format", "[device][portable][exhaustive]") {
  for (const TypeInfo& format : kTypes) {
    if (is_quantized(format.type) && !format.name.starts_with("fp8"))
      check_gemv_hashes(std::string(format.name) + "-int8");
  }
  check_gemv_hashes("w4-zeros-int8");
}

// A software driver takes a second over a large tile, so there the kernels share a family's cases out.
void check_every_kernel(std::string_view family) {
  const MaskedFacts masked(with_dot_product());
  const std::vector<PortableCase> cases = cases_of(family);
  std::vector<Kernel> kernels;
  for (const Candidate& candidate : rank_candidates(cases[0].problem, device().facts())) {
    if (candidate.rejection.empty()) kernels.push_back(parse_kernel(candidate.kernel).kernel);
  }
  REQUIRE(kernels.size() >= 4);
  for (size_t index = 0; index < kernels.size(); ++index) {
    for (const uint32_t split : {1U, kMaxSplitK}) {
      if (on_software_driver() && (split == 1) != (index % 2 == 0)) continue;
      check_hash(cases[0], forcing(kernels[index], split));
      for (size_t turn = 1; turn < cases.size(); ++turn) {
        if (!on_software_driver() || turn % kernels.size() == index)
          check_hash(cases[turn], forcing(kernels[index], split));
      }
    }
  }
}

TEST_CASE("every portable dense kernel has the hashes", "[device][portable][exhaustive]") {
  check_every_kernel("bf16");
}

TEST_CASE("every portable kernel on quantized activations has the hashes", "[device][portable][exhaustive]") {
  check_every_kernel("q4_k-int8");
}

TEST_CASE("every portable kernel on float activations has the hashes", "[device][portable][exhaustive]") {
  check_every_kernel("q6_k");
}

TEST_CASE("int8 MMAs with a K of 16 and of 32 have the portable hashes", "[device][portable][exhaustive]") {
  require(Feature::flexible_matrix_shapes);
  for (const char* family : {"q6_k-int8", "q4_0-int8", "routed-q4_k-int8"}) {
    for (const char* name : {"matrix-int8-u16x16x32-w2x1x1-r1x1x2-b2-ss/split1",
                             "matrix-int8-u16x16x16-w1x2x1-r1x1x2-b1-ss/split3"}) {
      const PlanOptions options{.forced_kernel = name};
      const std::vector<PortableCase> cases = cases_of(family);
      // A GPU may have only the first MMA shape.
      if (!on_software_driver() &&
          !rank_candidates(cases[0].problem, device().facts(), options).at(0).rejection.empty())
        continue;
      for (const PortableCase& test_case : cases) check_hash(test_case, options);
    }
  }
}

TEST_CASE("every family gives an int8 GEMM's portable hashes", "[device][portable][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  const std::vector<PortableCase> cases = cases_of("i8-scaled");
  for (const Kernel& kernel : small_kernels(cases[0].problem)) {
    for (const PortableCase& test_case : cases)
      check_hash(test_case, forcing(kernel, kernel.family == Family::scalar ? 3 : 1));
  }
}

TEST_CASE("splits, slices and a load limit keep the portable hashes", "[device][portable][wide]") {
  for (const char* family : {"f32", "q4_0-int8"}) {
    for (const PortableCase& test_case : cases_of(family)) {
      check_hash(test_case, small_tile(test_case.problem, kMaxSplitK));
      std::vector<PlanOptions> limited{small_tile(test_case.problem, 1)};
      if (test_case.problem.narrowing.int8) limited.push_back(kSmallVector);
      for (PlanOptions& options : limited) {
        // No chunk fits this budget, so every dispatch takes the least that it can.
        options.slice_seconds = 1e-9;
        options.load_percent = 1;
        check_hash(test_case, options);
      }
    }
  }
}

TEST_CASE("a device that cannot pin its rounding has the portable hashes", "[device][portable][wide]") {
  DeviceFacts baseline;
  baseline.driver_id = device().facts().driver_id;
  const MaskedFacts masked(baseline);
  for (const char* family : {"epilogue-f16", "mxfp4", "w4-zeros-int8", "i8-scaled"}) {
    for (const PortableCase& test_case : cases_of(family))
      check_hash(test_case, small_tile(test_case.problem, 1));
  }
}

TEST_CASE("random portable problems have the CPU's bits", "[device][portable][exhaustive]") {
  for (uint64_t seed = 1; seed <= (on_software_driver() ? 8 : 40); ++seed) {
    const ProblemLimits limits{
        .max_dimension = 1500, .quantized = seed % 2 == 0, .int8 = seed % 8 == 1, .routed = seed % 3 == 0};
    Problem problem = random_problem(seed, limits);
    problem.determinism = Determinism::portable;
    if (problem.activation != Activation::none) problem.activation = Activation::relu;
    const Case test_case(problem, random_case_options(seed));
    INFO(test_case.description());
    std::vector<std::byte> expected = test_case.bytes(Operand::d);
    portable_gemm(test_case.problem(), test_case.host_operands(expected));
    ResidentCase resident(test_case);
    if (seed % 4 == 0 && is_used(problem, Operand::a)) {
      resident.pack(Operand::a);
      resident.pack(Operand::b);
    }
    resident.run();
    CHECK((resident.output() == expected));
  }
}

TEST_CASE("kernels pass their self-tests at the batch and portable levels",
          "[device][portable][exhaustive]") {
  DeviceOptions options = device_options();
  options.self_test = true;
  Device self_testing(options);
  for (const Determinism level : {Determinism::batch, Determinism::portable}) {
    for (Problem problem :
         {dense_problem(20, 3, 100, Type::f32), quantized_problem(20, 2, 2048, Type::q4_0)}) {
      problem.narrowing.int8 = true;
      problem.determinism = level;
      check_case(Case(problem), {}, self_testing);
    }
  }
}

TEST_CASE("the run level does not have the portable hashes", "[device][portable][hashes]") {
  const std::vector<PortableCase> cases = cases_of("f32");
  const auto differs = [](const PortableCase& test_case) {
    return hash_on_device(test_case, small_tile(test_case.problem, 1), Determinism::run) !=
           test_case.expected_hash;
  };
  CHECK(static_cast<size_t>(std::ranges::count_if(cases, differs)) > cases.size() / 2);
}

}  // namespace
}  // namespace anygemm::test
