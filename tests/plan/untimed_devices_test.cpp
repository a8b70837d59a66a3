// The defaults of AMD's and Intel's GPUs, which follow their compilers and what others have measured.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "host/ops/attention/planner.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/pack/packing.h"
#include "tests/device/saved_devices.h"
#include "tests/plan/samples.h"
#include "tests/support/attention.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

constexpr Narrowing kBoth{.f16 = true, .int8 = true};

// With A as the device packs it.
Problem layer_on(const DeviceFacts& facts, Type weights, uint64_t tokens, Narrowing narrowing) {
  Problem problem = layer_problem(4096, tokens, 4096, weights, narrowing);
  problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  return problem;
}

std::string kernel_on(const DeviceFacts& facts, Type weights, uint64_t tokens, Narrowing narrowing) {
  return make_plan(layer_on(facts, weights, tokens, narrowing), facts).kernel;
}

TEST_CASE("Vega and RDNA2 take f16 dot products wherever f16 is allowed", "[plan]") {
  for (const char* name : {"amd-vega", "amd-rdna2"}) {
    CAPTURE(name);
    const DeviceFacts facts = saved_device(name);
    CHECK_THAT(make_plan(dense_problem(1000, 3000, 700, Type::f16), facts).kernel, StartsWith("dot2"));
    CHECK_THAT(kernel_on(facts, Type::f32, 512, {.f16 = true}), StartsWith("dot2"));
    CHECK_THAT(kernel_on(facts, Type::f32, 512, {}), StartsWith("scalar"));

    for (const Type cache : {Type::f16, Type::q8_0}) {
      Attention attention = small_attention(512, 8192, cache, 128, 128);
      CHECK_THAT(make_attention_plan(attention, facts).kernel, ContainsSubstring("-dot2"));
      attention.narrowing = {};
      CHECK_THAT(make_attention_plan(attention, facts).kernel, !ContainsSubstring("-dot2"));
    }
  }
  CHECK_THROWS_WITH(make_plan(dense_problem(64, 64, 64, Type::f16), saved_device("amd-rdna2-windows"),
                              {.forced_kernel = "dot2-u4x4x8-w8x4x1-r1x1x2-b1"}),
                    ContainsSubstring("VK_VALVE_shader_mixed_float_dot_product"));
}

TEST_CASE("quantized prompts take RDNA3's and Xe2's int8 matrix units, if int8 is allowed", "[plan]") {
  DeviceFacts strix_point = saved_device("amd-rdna3");
  strix_point.device_id = 0x150e;
  for (const DeviceFacts& facts : {saved_device("amd-rdna3"), saved_device("amd-rdna3-windows"), strix_point,
                                   saved_device("intel-xe2")}) {
    for (const Type format : {Type::q4_0, Type::q4_k, Type::q6_k, Type::iq2_s}) {
      for (const uint64_t tokens : {64U, 512U, 3000U}) {
        CAPTURE(facts.name, facts.device_id, info(format).name, tokens);
        CHECK_THAT(kernel_on(facts, format, tokens, kBoth), StartsWith("dot_matrix"));
        CHECK_THAT(kernel_on(facts, format, tokens, {.f16 = true}), !StartsWith("dot"));
      }
    }
    // A fusion's pass hands the tokens over in this form.
    CHECK(make_packing_plan(layer_on(facts, Type::q4_k, 512, kBoth), Operand::b, Direction::pack, facts)
              .packed.packing == Packing::int8_activations);
  }
  CHECK_THAT(kernel_on(saved_device("amd-rdna4"), Type::q4_k, 512, kBoth), StartsWith("matrix-f16"));
}

TEST_CASE("on AMD's GPUs a tile of low occupancy is not the default, but the tuner gets it", "[plan]") {
  const DeviceFacts facts = saved_device("amd-rdna4");
  const std::vector<Candidate> ranked = rank_candidates(dense_problem(4096, 4096, 4096, Type::f16), facts);
  const auto accumulators = [](const Candidate& candidate) {
    const Kernel kernel = parse_kernel(candidate.kernel).kernel;
    return kernel.fragments.m * kernel.fragments.n * kernel.mma_shape.m * kernel.mma_shape.n / 32;
  };
  CHECK(accumulators(ranked.front()) == 64);
  CHECK(std::ranges::any_of(ranked, [&](const Candidate& candidate) {
    return candidate.rejection.empty() && candidate.seconds < ranked.front().seconds &&
           accumulators(candidate) == 128;
  }));
}

TEST_CASE("Intel's GPUs alone load in step", "[plan]") {
  for (const std::string& name : saved_device_names()) {
    const Plan plan = make_plan(dense_problem(512, 512, 512, Type::f32), saved_device(name));
    const uint32_t loads_in_step =
        plan.pipelines.front().constants.at(static_cast<size_t>(Constant::loads_in_step));
    CAPTURE(name);
    CHECK((loads_in_step != 0) == name.starts_with("intel"));
  }
}

}  // namespace
}  // namespace anygemm::test
