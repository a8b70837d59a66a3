#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <stdexcept>

#include "bench/measure.h"
#include "bench/workload.h"
#include "host/reference/convert.h"
#include "host/reference/product.h"

namespace anygemm::test {
namespace {

using host::Operand;

void put_right_result(bench::Workload& workload) {
  host::Operands operands;
  operands[Operand::a] = host::host_span(workload.a());
  operands[Operand::b] = host::host_span(workload.b());
  operands[Operand::d] = host::host_span(workload.result());
  host::reference_product(workload.problem(), operands);
}

TEST_CASE("The benchmark finds one wrong element, before and after a right result", "[bench]") {
  const host::Type type = GENERATE(host::Type::f32, host::Type::f16);
  const double offset = GENERATE(0.25, NAN);
  bench::Workload workload({.m = 67, .n = 45, .k = 96, .d_type = type, .batch = 2, .padding = 3}, 0);
  std::byte* last = workload.result().last(host::element_bytes(type)).data();
  for (int pass = 0; pass < 2; ++pass) {
    put_right_result(workload);
    host::store_element(type, host::load_element(type, last) + offset, last);
    CHECK_FALSE(workload.judge({}).fault.empty());

    put_right_result(workload);
    const bench::Verdict verdict = workload.judge({});
    CHECK(verdict.fault.empty());
    CHECK(verdict.error > host::format_of(type).epsilon() / 100);
    CHECK(verdict.error < host::format_of(type).epsilon());
  }
}

TEST_CASE("The benchmark's copies of A add up to the rotation", "[bench]") {
  const bench::Case product{.m = 100, .n = 1, .k = 101};
  const bench::Workload rotating(product, 1'000'000);
  CHECK(rotating.a_pitch() >= rotating.a().size());
  CHECK(rotating.a_copies() == 50);
  CHECK(bench::Workload(product, 0).a_copies() == 1);
}

// Reports made-up times, and notes its letter for each burst.
class Scripted final : public bench::Contender {
 public:
  Scripted(char letter, double seconds_a_product, std::string& turns)
      : letter_(letter), seconds_(seconds_a_product), turns_(turns) {}

  [[nodiscard]] host::Narrowing narrowing() const override { return {}; }
  void compute(std::span<std::byte> /*result*/) override { throw std::logic_error("timing checks nothing"); }
  double time_burst(uint32_t products) override {
    if (seconds_ < 0) throw std::runtime_error("out of order");
    if (!turns_.ends_with(letter_)) turns_ += letter_;
    const double hand_over = 3 * seconds_;
    return hand_over + products * seconds_;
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
  const std::vector<bench::Timing> timings =
      bench::Timer({}).time(contenders, {.seconds = 3e-4, .rounds = 5});

  CHECK(timings[0].seconds == Catch::Approx(1e-7));
  CHECK(timings[1].failure == "out of order");
  CHECK(timings[2].seconds == Catch::Approx(4e-7));
  CHECK(timings[0].burst > 2 * timings[2].burst);
  CHECK(turns.ends_with("fsfsfsfsfs"));
}

}  // namespace
}  // namespace anygemm::test
