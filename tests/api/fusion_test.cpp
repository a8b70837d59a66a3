// Tests fusions through the public API. `anygemm conform` has each stage in each kind of kernel.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <functional>
#include <limits>

#include "host/cpu/reference/fusion_sample.h"
#include "host/tools/harness/problems.h"
#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Type;

host::Fusion normed_gate(uint64_t tokens, host::Determinism level = host::Determinism::run) {
  host::Problem side = host::cases::dense_problem(72, tokens, 96, Type::f32);
  side.determinism = level;
  return {.problems = {side, side},
          .stages = {.norm = host::Norm::weighted_rms, .epsilon = 1e-5, .gate = host::Gate::silu}};
}

// A normed gate, with its operands on the device.
struct Gated : ApiFixture {
  explicit Gated(uint64_t tokens = 2, host::Determinism level = host::Determinism::run)
      : sample(normed_gate(tokens, level)),
        memory(device.allocate(sample.bytes().size())),
        problems(2, public_problem(normed_gate(tokens, level).problems[0])) {
    fusion.norm = ANYGEMM_NORM_WEIGHTED_RMS;
    fusion.gate = ANYGEMM_GATE_SWIGLU;
    device.upload(memory, 0, sample.bytes().data(), sample.bytes().size());
    for (const host::Operands& group : sample.operands_at(memory.span().address)) {
      const auto span = [&](Operand which) { return anygemm_span{group[which].address, group[which].bytes}; };
      anygemm_operands& own = operands.emplace_back(anygemm_operands_init());
      own.a = span(Operand::a);
      own.b = span(Operand::b);
      own.d = span(Operand::d);
      own.norm_weights = span(Operand::norm_weights);
      own.result = span(Operand::result);
    }
  }

  std::vector<std::byte> outputs() {
    std::vector<std::byte> bytes(sample.bytes().size() - sample.output_offset());
    device.download(memory, sample.output_offset(), bytes.data(), bytes.size());
    return bytes;
  }

  anygemm_status try_planning() {
    anygemm_plan* plan = nullptr;
    const anygemm_status status = anygemm_create_device_fused_plan(device.get(), problems.data(),
                                                                   static_cast<uint32_t>(problems.size()),
                                                                   &fusion, nullptr, &plan, &error);
    anygemm_destroy_plan(plan);
    return status;
  }

  host::FusionSample sample;
  Buffer memory;
  std::vector<anygemm_problem> problems;
  anygemm_fusion fusion = anygemm_fusion_init();
  std::vector<anygemm_operands> operands;
};

TEST_CASE_METHOD(Gated, "A fusion of a few tokens needs neither a workspace nor Ds", "[api][device]") {
  anygemm_plan_options options = anygemm_plan_options_init();
  options.forced_kernel = "gemv";
  const Plan plan = device.fused_plan(problems, fusion, options);
  const anygemm_plan_info info = plan.info();
  CHECK(info.workspace_bytes == 0);
  CHECK(info.d_bytes == 0);
  CHECK(info.norm_weights_bytes == 96 * sizeof(float));
  CHECK(info.result_bytes == sizeof(float) * 72 * 2);
  operands[0].d = operands[1].d = {};
  device.enqueue(plan, operands);
  CHECK(sample.error_of(outputs()).rms < 1e-5);

  const auto refusal_with = [&](const std::function<void(anygemm_operands&)>& edit) {
    std::vector<anygemm_operands> edited = operands;
    edit(edited[0]);
    return anygemm_enqueue_grouped(device.get(), plan.get(), edited.data(), 2, &error);
  };
  check_refusal(refusal_with([](anygemm_operands& first) { first.result.bytes -= 4; }), "result");
  check_refusal(refusal_with([](anygemm_operands& first) { first.norm_weights = {}; }), "norm_weights");
  check_refusal(refusal_with([](anygemm_operands& first) { first.result.address = first.b.address; }),
                "result");
}

TEST_CASE("Slices, the load limit and the least workspace change no bit of a fusion", "[api][device]") {
  const uint64_t tokens = GENERATE(2, 37);
  Gated whole(tokens);
  const Plan usual = whole.device.fused_plan(whole.problems, whole.fusion);
  whole.device.enqueue(usual, whole.operands);
  CHECK(whole.sample.error_of(whole.outputs()).rms < 1e-5);

  Gated cut(tokens);
  anygemm_plan_options options = anygemm_plan_options_init();
  options.slice_seconds = 1e-9;
  options.load_percent = 50;
  options.workspace_limit = usual.info().least_workspace_bytes;
  const Context context(cut.device.vulkan());
  const Plan plan = context.fused_plan(cut.problems, cut.fusion, options);
  REQUIRE(plan.info().slice_count > 1);
  const Buffer workspace = cut.device.allocate(plan.info().workspace_bytes);
  cut.operands[0].workspace = workspace.span();
  for (uint64_t slice = 0; slice < plan.info().slice_count; ++slice)
    cut.device.submit([&](VkCommandBuffer commands) { plan.record_slice(slice, commands, cut.operands); }, 0);
  CHECK(cut.outputs() == whole.outputs());
}

TEST_CASE_METHOD(Gated, "A fusion that makes no sense is refused by the field at fault", "[api][device]") {
  const auto refuses = [&](const std::string& words, anygemm_status status = ANYGEMM_INVALID_ARGUMENT) {
    check_refusal(try_planning(), words, status);
  };
  anygemm_problem next = anygemm_problem_init(ANYGEMM_F32, 8, 2, 71);
  SECTION("a norm") { fusion.norm = 3, refuses("norm"); }
  SECTION("a gate") { fusion.gate = 6, refuses("gate"); }
  SECTION("a flag") { fusion.flags = 8, refuses("flags"); }
  SECTION("epsilon") { fusion.epsilon = std::numeric_limits<double>::quiet_NaN(), refuses("epsilon"); }
  SECTION("one side") { problems.pop_back(), refuses("a gate takes two problems"); }
  SECTION("sides of two heights") { problems[1].m = 71, refuses("the same m"); }
  SECTION("sides of two depths") { problems[1].k = 64, refuses("n, k or batch_count"); }
  SECTION("tokens across") { problems[0].b.layout = ANYGEMM_ROW_MAJOR, refuses("each token contiguously"); }
  SECTION("a gate and a mix") { fusion.flags = ANYGEMM_FUSION_MIX_EXPERTS, refuses("not both"); }
  SECTION("a next GEMM of another depth") { fusion.next = &next, refuses("fusion.next"); }
}

TEST_CASE("ggml's type numbers map to ours, or are refused", "[api]") {
  CHECK(type_from_ggml(0) == ANYGEMM_F32);
  CHECK(type_from_ggml(12) == ANYGEMM_Q4_K);
  CHECK(type_from_ggml(20) == ANYGEMM_IQ4_NL);
  CHECK(type_from_ggml(30) == ANYGEMM_BF16);
  // Q8_K is only ever an intermediate of ggml's, and 4 was removed from it.
  for (const int32_t number : {15, 4, 1000}) {
    anygemm_type type = 0;
    anygemm_error error{};
    check_failure(anygemm_type_from_ggml(number, &type, &error), error, ANYGEMM_UNSUPPORTED,
                  std::to_string(number));
  }
}

}  // namespace
}  // namespace anygemm::test
