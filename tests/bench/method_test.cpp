#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <stdexcept>

#include "bench/cases/case_data.h"
#include "bench/cases/short_suite.h"
#include "bench/method/timer.h"
#include "bench/report/summary.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/tools/harness/result_checker.h"

namespace anygemm::test {
namespace {

using host::harness::ResultChecker;

bench::BenchCase case_of(const bench::GemmCase& gemm) { return {.operation = gemm}; }

bench::BenchCase attention_case(const std::string& words) {
  return {.operation = host::parse_attention_shape("attention " + words)};
}

void put_right_result(const bench::CaseData& data, ResultChecker& checker) {
  host::reference_gemm(bench::problem_of(*data.subject.gemm()), data.inputs.operands(checker.result()));
}

// The result must be f32.
void put_scaled_result(const bench::CaseData& data, ResultChecker& checker, double factor) {
  put_right_result(data, checker);
  for (size_t offset = 0; offset < checker.result().size(); offset += sizeof(float)) {
    std::byte* element = &checker.result()[offset];
    host::store_element(host::Type::f32, host::load_element(host::Type::f32, element) * factor, element);
  }
}

TEST_CASE("The benchmark finds one wrong element, before and after a right result", "[bench]") {
  const host::Type type = GENERATE(host::Type::f32, host::Type::f16);
  const double offset = GENERATE(0.25, NAN);
  const bench::CaseData data(case_of({.m = 67, .n = 45, .k = 96, .d_type = type, .batch = 2, .padding = 3}),
                             0);
  ResultChecker checker(data.inputs);
  std::byte* last = checker.result().last(host::element_bytes(type)).data();
  for (int pass = 0; pass < 2; ++pass) {
    put_right_result(data, checker);
    host::store_element(type, host::load_element(type, last) + offset, last);
    CHECK_FALSE(checker.check({}).fault.empty());

    put_right_result(data, checker);
    const host::harness::Assessment verdict = checker.check({});
    CHECK(verdict.fault.empty());
    CHECK(verdict.error > host::format_of(type).epsilon() / 100);
    CHECK(verdict.error < host::format_of(type).epsilon());
  }
}

TEST_CASE("A rough side may be off by a percent, but not by five or by a NaN", "[bench]") {
  const bench::CaseData data(case_of({.m = 9,
                                      .n = 5,
                                      .k = 256,
                                      .a_type = host::Type::q4_k,
                                      .b_type = host::Type::f32,
                                      .experts = 4,
                                      .used = 2}),
                             0);
  ResultChecker checker(data.inputs);
  const auto judge_scaled = [&](double factor) {
    put_scaled_result(data, checker, factor);
    return checker.check_roughly(2e-2);
  };
  CHECK(judge_scaled(1.01).error == Catch::Approx(0.01).epsilon(1e-3));
  CHECK(judge_scaled(1.01).fault.empty());
  CHECK_FALSE(checker.check({}).fault.empty());
  CHECK_FALSE(judge_scaled(1.05).fault.empty());
  CHECK_FALSE(judge_scaled(NAN).fault.empty());
}

TEST_CASE("A result that needed int8 activations does not vouch for a side without them", "[bench]") {
  const bench::CaseData data(
      case_of({.m = 9, .n = 5, .k = 256, .a_type = host::Type::q4_0, .b_type = host::Type::f32}), 0);
  ResultChecker checker(data.inputs);
  put_scaled_result(data, checker, 1.002);
  CHECK(checker.check({.int8 = true}).fault.empty());
  CHECK_FALSE(checker.check({}).fault.empty());
}

TEST_CASE("The benchmark's copies of A add up to the rotation, and serve any token count", "[bench]") {
  const bench::BenchCase gemm = case_of({.m = 100, .n = 1, .k = 101});
  const bench::CaseData rotating(gemm, 1'000'000);
  CHECK(rotating.copy_stride >= rotating.bytes(bench::Role::weights).size());
  CHECK(rotating.copies == 50);
  CHECK(bench::CaseData(gemm, 0).copies == 1);
  CHECK(rotating.shares_weights_with(case_of({.m = 100, .n = 7, .k = 101, .packed = true}), 1'000'000));
  CHECK_FALSE(rotating.shares_weights_with(case_of({.m = 100, .n = 1, .k = 101, .a_type = host::Type::bf16}),
                                           1'000'000));
}

TEST_CASE("The summary takes geometric means by token band, and counts what it could not compare",
          "[bench]") {
  const auto layer = [](uint64_t tokens) {
    return case_of({.m = 8, .n = tokens, .k = 32, .a_type = host::Type::q4_0});
  };
  bench::Summary summary;
  summary.add(layer(1), 1.5, 1e-7);
  summary.add(layer(2), 8, 1e-4);
  summary.add(layer(64), 0.5, 3e-4);
  summary.add(layer(17), std::nullopt, std::nullopt);
  summary.add(layer(65), 3, 1e-4);
  summary.add(case_of({.m = 8, .n = 2, .k = 32}), 100, 1);

  REQUIRE(summary.bands().size() == 3);
  const bench::Band& band = summary.bands()[1];
  CHECK(band.cases == 3);
  CHECK(band.compared == 2);
  CHECK(band.mean_speedup() == Catch::Approx(2));
  CHECK(band.least_speedup == 0.5);
  CHECK(band.least_case.starts_with("8x64x32"));
  CHECK(band.largest_error == 3e-4);
}

TEST_CASE("Attention's cache rotates, and serves any number of queries", "[bench]") {
  const bench::BenchCase subject = attention_case("1x100 heads=4/2 dims=64x32 k=q8_0");
  const bench::CaseData data(subject, 1'000'000);
  constexpr uint64_t kKeyBytes = 13'600;
  constexpr uint64_t kValueBytes = 12'800;
  CHECK(data.bytes(bench::Role::weights, host::Operand::b).size() == kKeyBytes);
  CHECK(data.bytes(bench::Role::weights, host::Operand::c).size() == kValueBytes);
  CHECK(bench::bytes_of(subject) == kKeyBytes + kValueBytes);
  CHECK(data.copies == 38);
  CHECK(data.shares_weights_with(attention_case("9x100 heads=8/2 dims=64x32 k=q8_0 mask=given"), 1'000'000));
  CHECK_FALSE(data.shares_weights_with(attention_case("1x100 heads=4/2 dims=64x32"), 1'000'000));
}

TEST_CASE("A shape's level is the least at which its rows run", "[bench]") {
  using enum host::Determinism;
  const bench::BenchCase strict = attention_case("1x8 heads=1/1 dims=8x8 level=batch");
  CHECK(bench::BenchJob{}.levels_of(strict) == std::vector{batch});
  const bench::BenchJob job{.levels = {run, batch, portable}};
  CHECK(job.levels_of(strict) == std::vector{batch, portable});
  CHECK(job.levels_of(attention_case("1x8 heads=1/1 dims=8x8")) == job.levels);
}

TEST_CASE("Attention's check asks that all elements are finite, before it samples rows", "[bench]") {
  const bench::CaseData data(attention_case("4x16 heads=2/1 dims=8x8"), 0);
  ResultChecker checker = data.checker();
  host::store_element(host::Type::f32, NAN, checker.result().data());
  CHECK(checker.check({}).fault == "some elements are not finite");
}

TEST_CASE("The summary has attention's bands of queries, and one of all cases", "[bench]") {
  bench::Summary summary;
  for (const auto& [queries, speedup] : {std::pair{1, 4.0}, {2, 1.0}, {16, 0.25}, {17, 16.0}})
    summary.add(attention_case(std::to_string(queries) + "x64 heads=1/1 dims=8x8"), speedup, 1e-4);

  REQUIRE(summary.bands().size() == 4);
  const bench::Band& all = summary.bands()[0];
  CHECK(all.name == "attention, all cases");
  CHECK(all.mean_speedup() == Catch::Approx(2));
  CHECK(all.least_case == "attention 16x64 heads=1/1 dims=8x8");
  CHECK(summary.bands()[2].mean_speedup() == Catch::Approx(0.5));
}

// Reports made-up times, and notes its letter for each burst.
class Scripted final : public bench::Contender {
 public:
  Scripted(char letter, double seconds_a_run, std::string& turns)
      : letter_(letter), seconds_(seconds_a_run), turns_(turns) {}

  void compute(std::span<std::byte> /*result*/) override { throw std::logic_error("timing checks nothing"); }
  double time_burst(uint32_t runs) override {
    if (seconds_ < 0) throw std::runtime_error("out of order");
    if (!turns_.ends_with(letter_)) turns_ += letter_;
    const double hand_over = 3 * seconds_;
    return hand_over + runs * seconds_;
  }

 private:
  char letter_;
  double seconds_;
  std::string& turns_;
};

TEST_CASE("Sides take turns, hand-over is not counted, and a failure costs only its side", "[bench]") {
  std::string turns;
  Scripted fast('f', 1e-7, turns);
  Scripted broken('b', -1, turns);
  Scripted slow('s', 4e-7, turns);
  const std::array<bench::Contender*, 3> contenders{&fast, &broken, &slow};
  const std::vector<bench::RowTiming> timings =
      bench::TurnTimer({}).time(contenders, {.seconds = 3e-4, .rounds = 5});

  CHECK(timings[0].seconds == Catch::Approx(1e-7));
  CHECK(timings[1].failure == "out of order");
  CHECK(timings[2].seconds == Catch::Approx(4e-7));
  CHECK(timings[0].burst > 2 * timings[2].burst);
  CHECK(turns.ends_with("fsfsfsfsfs"));
}

TEST_CASE("The short benchmark grows a case only as far as time and memory allow", "[bench]") {
  constexpr uint64_t kMuch = uint64_t{16} << 30U;
  constexpr uint64_t kLittle = uint64_t{256} << 20U;
  for (const bench::ShortCase& subject : bench::short_suite()) {
    CAPTURE(subject.id);
    const auto size_at = [&](double flops_per_second, uint64_t memory) {
      const double seconds = bench::flops_of(subject.sizes.front()) / flops_per_second;
      return bench::largest_safe_size(subject, 0, seconds, memory);
    };
    CHECK(size_at(1e13, kMuch) == subject.sizes.size() - 1);
    CHECK(size_at(1e6, kMuch) == 0);
    // The first run, which nothing has bounded, is short even at 1 GFLOPS.
    CHECK(bench::flops_of(subject.sizes.front()) < 1e8);
    CHECK(bench::flops_of(subject.sizes.at(size_at(2e9, kMuch))) / 2e9 <= 0.05);
    const double bytes_of_a_side = bench::bytes_of(subject.sizes.at(size_at(1e13, kLittle))) +
                                   static_cast<double>(bench::short_method(kLittle).rotation_bytes);
    CHECK(2 * bytes_of_a_side <= 0.25 * kLittle);
  }
}

}  // namespace
}  // namespace anygemm::test
