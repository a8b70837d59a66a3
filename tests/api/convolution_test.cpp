// Tests convolutions through the public API.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <string>
#include <vector>

#include "host/cpu/reference/convolution_sample.h"
#include "tests/api/fixture.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using host::Convolution;
using host::Operand;
using host::Type;

anygemm_convolution public_convolution(const Convolution& given) {
  const auto word = [](auto value) { return static_cast<uint32_t>(value); };
  anygemm_convolution result = anygemm_convolution_init(word(given.weight_type), word(given.input_channels),
                                                        word(given.output_channels));
  result.input_type = word(given.input_type);
  result.output_type = word(given.output_type);
  result.input_layout = word(given.input_has_channels_last);
  result.output_layout = word(given.output_has_channels_last);
  result.batches = word(given.batches);
  result.groups = word(given.groups);
  result.has_bias = word(given.has_bias);
  result.narrowing = given.may_narrow_to_f16 ? ANYGEMM_NARROW_TO_F16 : 0;
  std::ranges::transform(given.axes, std::begin(result.axes), [&](const host::ConvolutionAxis& axis) {
    const anygemm_convolution_axis same{word(axis.size),           word(axis.window),
                                        word(axis.stride),         word(axis.dilation),
                                        word(axis.padding_before), word(axis.padding_after)};
    CHECK(anygemm_convolution_output_size(same) == axis.output_size());
    return same;
  });
  return result;
}

struct Outcome {
  std::string kernel;
  std::vector<std::byte> output;
};

// Runs the first `batches` of the problem, and checks them if they are all.
Outcome run(Device& device, const Convolution& problem,
            const anygemm_plan_options& options = anygemm_plan_options_init(), double magnitude = 1,
            uint32_t batches = 0) {
  const host::ConvolutionSample sample(problem, magnitude);
  const Buffer memory = device.allocate(sample.bytes().size());
  device.upload(memory, 0, sample.bytes().data(), sample.bytes().size());
  const host::Operands places = sample.operands_at(memory.span().address);
  const auto span = [&](Operand operand) {
    return anygemm_span{places[operand].address, places[operand].bytes};
  };
  anygemm_operands operands = anygemm_operands_init();
  operands.a = span(Operand::a);
  operands.b = span(Operand::b);
  operands.d = span(Operand::d);
  operands.bias = span(Operand::bias);
  anygemm_convolution request = public_convolution(problem);
  if (batches != 0) request.batches = batches;
  const Plan plan = device.convolution_plan(request, options);
  device.enqueue(plan, operands);
  Outcome outcome{plan.info().kernel, std::vector<std::byte>(sample.bytes().size() - sample.output_offset())};
  device.download(memory, sample.output_offset(), outcome.output.data(), outcome.output.size());
  INFO(outcome.kernel);
  if (batches == 0) CHECK(sample.fault_in(outcome.output).empty());
  outcome.output.resize(plan.info().d_bytes);
  return outcome;
}

bool has_matrix_units(const Device& device) {
  return (device.info().capabilities & ANYGEMM_HAS_F16_MATRIX_UNITS) != 0;
}

const Convolution kImage{.has_bias = true,
                         .may_narrow_to_f16 = true,
                         .batches = 2,
                         .input_channels = 35,
                         .output_channels = 18,
                         .axes = {{{.size = 23, .window = 3, .padding_before = 1, .padding_after = 1},
                                   {.size = 9, .window = 3, .padding_before = 1, .padding_after = 1},
                                   {}}}};

TEST_CASE_METHOD(ApiFixture, "A convolution is right for any stride, padding, dilation and groups",
                 "[api][device][convolution]") {
  Convolution problem = kImage;
  problem.may_narrow_to_f16 = GENERATE(false, true);
  const auto check = [&](uint64_t inputs, uint64_t outputs, uint64_t groups,
                         const std::array<host::ConvolutionAxis, 3>& axes) {
    problem.input_channels = inputs;
    problem.output_channels = outputs;
    problem.groups = groups;
    problem.axes = axes;
    CAPTURE(inputs, outputs, groups, axes[0].size);
    return run(device, problem).kernel.find("matrix") != std::string::npos;
  };
  CHECK(check(35, 18, 1, kImage.axes) == (problem.may_narrow_to_f16 && has_matrix_units(device)));
  check(24, 27, 3, {{{.size = 601, .window = 4, .dilation = 3, .padding_before = 9}, {}, {}}});
  check(9, 17, 1,
        {{{.size = 20, .window = 2, .stride = 3, .padding_after = 4},
          {.size = 11, .window = 5, .stride = 2, .dilation = 2, .padding_before = 3},
          {}}});
  check(8, 9, 1,
        {{{.size = 5, .window = 2},
          {.size = 4, .window = 3, .padding_before = 1},
          {.size = 6, .window = 3, .stride = 2, .padding_after = 2}}});
  CHECK_FALSE(check(5, 10, 5, kImage.axes));
}

TEST_CASE_METHOD(ApiFixture, "A convolution takes every type and layout",
                 "[api][device][convolution][wide]") {
  Convolution problem = kImage;
  problem.may_narrow_to_f16 = GENERATE(false, true);
  problem.weight_type = Type::f16;
  problem.input_type = problem.output_type = Type::bf16;
  problem.input_has_channels_last = true;
  run(device, problem);
  problem.weight_type = Type::bf16;
  problem.input_type = problem.output_type = Type::f16;
  problem.input_has_channels_last = problem.has_bias = false;
  problem.output_has_channels_last = true;
  run(device, problem);
}

TEST_CASE_METHOD(ApiFixture, "Rounding a convolution to f16 costs no range", "[api][device][convolution]") {
  for (const double magnitude : {1e-30, 1e30}) run(device, kImage, anygemm_plan_options_init(), magnitude);
}

TEST_CASE("A convolution's bits depend on neither the limits, the tile nor the other batches",
          "[api][device][convolution][wide]") {
  ApiFixture usual;
  Convolution problem = kImage;
  problem.input_channels = 64;
  const Outcome expected = run(usual.device, problem);
  const Outcome alone = run(usual.device, problem, anygemm_plan_options_init(), 1, 1);
  CHECK(std::equal(alone.output.begin(), alone.output.end(), expected.output.begin()));

  anygemm_plan_options options = anygemm_plan_options_init();
  // The same tile with the shortest step.
  const std::string other =
      expected.kernel.substr(0, expected.kernel.rfind('x')) + (has_matrix_units(usual.device) ? "x32" : "x1");
  REQUIRE(other != expected.kernel);
  options.forced_kernel = other.c_str();
  CHECK(run(usual.device, problem, options).output == expected.output);

  anygemm_device_options limits = anygemm_device_options_init();
  limits.submission_seconds = 1e-6;
  limits.load_percent = 10;
  limits.skip_self_tests = 1;
  ApiFixture limited(limits);
  CHECK(run(limited.device, problem).output == expected.output);
  CHECK(limited.device.limits().submissions >= 6);
}

TEST_CASE_METHOD(ApiFixture, "A convolution does without a workspace that is refused",
                 "[api][device][convolution]") {
  anygemm_plan_options options = anygemm_plan_options_init();
  options.workspace_limit = 0;
  CHECK(run(device, kImage, options).kernel.starts_with("convolution_scalar"));
}

TEST_CASE_METHOD(ApiFixture, "A bad convolution is refused, and an empty one reads nothing",
                 "[api][device][convolution]") {
  const auto refused = [&](const auto& spoil, const char* words,
                           anygemm_status status = ANYGEMM_INVALID_ARGUMENT) {
    anygemm_convolution request = public_convolution(kImage);
    spoil(request);
    anygemm_plan* plan = nullptr;
    check_refusal(anygemm_create_device_convolution_plan(device.get(), &request, nullptr, &plan, &error),
                  words, status);
  };
  refused([](auto& request) { request.input_type = ANYGEMM_I8; }, "input_type is i8");
  refused([](auto& request) { request.output_layout = 2; }, "convolution.output_layout");
  refused([](auto& request) { request.groups = 5; }, "must divide");
  refused([](auto& request) { request.groups = 0; }, "groups is 0");
  refused([](auto& request) { request.axes[1].stride = 0; }, "axes[1].stride is 0");
  refused([](auto& request) { request.axes[0].dilation = 13; },
          "window spans 27 elements, and the padded input has 25");
  refused(
      [](auto& request) { request.axes[0].size = request.axes[1].size = request.axes[2].size = 1U << 30U; },
      "2 GiB", ANYGEMM_UNSUPPORTED);
  refused([](auto& request) { request.input_channels = 1U << 20U; }, "2^18", ANYGEMM_UNSUPPORTED);

  anygemm_convolution empty = public_convolution(kImage);
  empty.batches = 0;
  const Plan nothing = device.convolution_plan(empty);
  CHECK(nothing.info().slice_count == 0);
  device.enqueue(nothing, anygemm_operands_init());
}

}  // namespace
}  // namespace anygemm::test
