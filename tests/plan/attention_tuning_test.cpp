// Attention's shapes as text, its entries in tuning tables, and how its planner follows them.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "host/core/error.h"
#include "host/ops/attention/planner.h"
#include "host/ops/tuning/table.h"
#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

constexpr const char* kShape = "attention 1x16384 heads=32/8 dims=128x128";

Attention attention_named(const std::string& text) { return attention_of(parse_attention_shape(text)); }

DeviceFacts device_with(const TuningTable& table, const char* name = "nvidia-h100") {
  DeviceFacts facts = saved_device(name);
  facts.tuning = std::make_shared<TuningTable>(table);
  return facts;
}

DeviceFacts device_with(const std::string& shape, const AttentionChoice& choice, double weight) {
  TuningTable table;
  table.set(parse_any_shape(shape), name_of(choice), weight);
  return device_with(table);
}

Plan plan_of(const std::string& shape, const DeviceFacts& facts, const PlanOptions& options = {}) {
  return make_attention_plan(attention_named(shape), facts, options);
}

// The kernel that the cost model likes least, with a split that it would not choose.
AttentionChoice unlikely_choice(const std::string& shape) {
  return {attention_choices(attention_named(shape), device_with({})).back().choice.kernel, 2};
}

TEST_CASE("an attention's plan has its shape, with only the keys in reach", "[tuning]") {
  const DeviceFacts facts = device_with({});
  for (const char* text :
       {kShape, "attention 70x33 heads=6/2 dims=96x64 k=q8_0 v=q4_0 q=f16 mask=causal batches=3",
        "attention 5x600 heads=4/4 dims=64x64 k=bf16 v=bf16 mask=given level=batch",
        "attention 5x600 heads=4/4 dims=64x64 narrowing=none"}) {
    CHECK(plan_of(text, facts).shape == text);
  }
  Attention attention = attention_named("attention 4x9000 heads=8/8 dims=64x64 mask=causal");
  attention.window = 128;
  CHECK_THAT(make_attention_plan(attention, facts).shape, StartsWith("attention 4x131 "));
  attention.first_position = -4;
  CHECK(make_attention_plan(attention, facts).shape.empty());
}

TEST_CASE("an attention's shape is read as people type it", "[tuning]") {
  for (const char* text : {" ATTENTION\t1X16384  Heads=32/8 dims=128x128 K=F16\r\n",
                           "\"attention 1 x 16384 heads = 32 / 8 dims=128\"",
                           "attention\xC2\xA0"
                           "dims=128 heads=32/8 1\xC3\x97"
                           "16384 mask=none level=run"}) {
    CHECK(text_of(parse_any_shape(text)) == kShape);
  }
  CHECK(text_of(parse_any_shape("attention 2x3 heads=4 dims=8")) == "attention 2x3 heads=4/4 dims=8x8");
  for (const std::string word :
       {"k=f17", "mask=sliding", "level=portable", "batches=1,024", "batches=0", "batches=-1",
        "batches=99999999999999999999", "colour=red", "dims=64", "8x8"}) {
    CHECK_THROWS_WITH(parse_any_shape(std::string(kShape) + " " + word), ContainsSubstring("'" + word + "'"));
  }
  for (const char* text :
       {"attention", "attention 16384 heads=8 dims=64", "attention 1x1x1 heads=8 dims=64",
        "attention 1x8 heads=8", "attention 1x8 heads=8/3 dims=64", "attention 1x8 heads=8 dims=72 k=q8_0",
        "attention 1x8 heads=8 dims=64 k=q4_k", "attention 1x18446744073709551615 heads=8 dims=64",
        "attentions 1x8 heads=8 dims=64"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_any_shape(text), Error);
  }
}

TEST_CASE("a table has version 2 only while it has an attention", "[tuning]") {
  const DeviceFacts facts = device_with({});
  TuningTable gemms;
  gemms.set(parse_any_shape("8x8x8"), "scalar-u4x4x4-w8x8x1-r1x1x4-b1/split2", 0.5);
  const std::string first = format_tuning(gemms, facts);
  CHECK_THAT(first, StartsWith("anygemm tuning 1\n"));

  TuningTable both = gemms;
  const std::string kernel = name_of(unlikely_choice(kShape));
  both.set(parse_any_shape(kShape), kernel, 0.25);
  const std::string second = format_tuning(both, facts);
  CHECK_THAT(second,
             StartsWith("anygemm tuning 2\n") && ContainsSubstring(kShape + (" | " + kernel) + " | 0.25\n"));
  CHECK(format_tuning(parse_tuning(second, facts), facts) == second);
  CHECK(rewrite_tuning(first, both) == second);
  CHECK(rewrite_tuning(second, gemms) == first);
  const std::string annotated = "Anygemm tuning 1 # Of 1999.\r\n" + first.substr(first.find('\n') + 1);
  CHECK_THAT(rewrite_tuning(annotated, both), StartsWith("Anygemm tuning 2 # Of 1999.\r\n"));

  const auto with_line = [&](const std::string& line) {
    return parse_tuning(std::string(second).insert(second.rfind("end"), line + "\n"), facts);
  };
  CHECK_THROWS_WITH(with_line("attention 1x16384 heads=32/8 dims=128|" + kernel + "|1"),
                    ContainsSubstring("repeats"));
  CHECK_THROWS_WITH(with_line("9x9x9 | " + kernel + " | 1"), ContainsSubstring("line 6"));
  CHECK_THROWS_WITH(with_line("attention 1x1 heads=1 dims=8 | scalar-u4x4x4-w8x8x1-r1x1x4-b1 | 1"),
                    ContainsSubstring("not the name of an attention kernel"));
}

TEST_CASE("an attention's entry gives its own shape a kernel and a split, and near ones the kernel",
          "[tuning]") {
  const AttentionChoice choice = unlikely_choice(kShape);
  const Plan exact = plan_of(kShape, device_with(kShape, choice, 50));
  CHECK(exact.kernel == name_of(choice));
  CHECK(exact.is_tuned);

  const DeviceFacts facts = device_with(kShape, choice, 1e-6);
  for (const char* near : {"attention 1x16385 heads=32/8 dims=128", "attention 2x5000 heads=32/8 dims=128",
                           "attention 1x16384 heads=28/4 dims=128 q=f16 mask=given"}) {
    CAPTURE(near);
    const Plan plan = plan_of(near, facts);
    CHECK(plan.is_tuned);
    CHECK(plan.kernel == plan_of(near, facts, {.forced_kernel = name_of(choice.kernel)}).kernel);
    CHECK(plan.split != choice.split);
  }
  for (const char* far :
       {"attention 64x16384 heads=32/8 dims=128", "attention 1x64 heads=32/8 dims=128",
        "attention 1x16384 heads=32/8 dims=64", "attention 1x16384 heads=32/8 dims=128 v=q8_0"}) {
    CAPTURE(far);
    CHECK_FALSE(plan_of(far, facts).is_tuned);
    CHECK(plan_of(far, facts).kernel == plan_of(far, device_with({})).kernel);
  }
}

TEST_CASE("an attention's entry gives way to the caller, and cannot narrow or break a limit", "[tuning]") {
  const std::string prompt = "attention 512x4096 heads=32/8 dims=128";
  const AttentionChoice matrix =
      parse_attention_kernel(plan_of(prompt, device_with({}), {.forced_kernel = "matrix"}).kernel);
  const DeviceFacts facts = device_with(prompt, matrix, 0.01);
  CHECK(plan_of(prompt, facts, {.forced_kernel = "matrix"}).is_tuned);
  CHECK_FALSE(plan_of(prompt, facts, {.forced_kernel = "scalar"}).is_tuned);
  CHECK_FALSE(plan_of(prompt, facts, {.forced_kernel = name_of(matrix.kernel)}).is_tuned);
  CHECK_FALSE(plan_of(prompt, facts, {.avoided_kernels = {"matrix"}}).is_tuned);
  CHECK_FALSE(plan_of(prompt, facts, {.avoided_kernels = {name_of(matrix.kernel)}}).is_tuned);

  const std::string precise = prompt + " narrowing=none";
  CHECK_FALSE(plan_of(precise, device_with(precise, matrix, 0.01)).is_tuned);
  CHECK_FALSE(plan_of(prompt, device_with(*facts.tuning, "baseline")).is_tuned);
  AttentionChoice broken = matrix;
  broken.kernel.step = 0;
  CHECK_FALSE(plan_of(prompt, device_with(prompt, broken, 0.01)).is_tuned);
}

TEST_CASE("no entry changes the order of an attention's sums at the batch level", "[tuning]") {
  const std::string shape = std::string(kShape) + " level=batch";
  const Plan untuned = plan_of(shape, device_with({}));
  const std::vector<EstimatedChoice> ordered = attention_choices(attention_named(shape), device_with({}));
  const std::vector<EstimatedChoice> all = attention_choices(attention_named(kShape), device_with({}));
  REQUIRE(all.size() > ordered.size());
  for (const EstimatedChoice& one : all) {
    const AttentionKernel& kernel = one.choice.kernel;
    CAPTURE(name_of(kernel));
    const Plan plan = plan_of(shape, device_with(shape, {kernel, 3}, 0.01));
    CHECK(plan.is_tuned ==
          std::ranges::any_of(ordered, [&](const EstimatedChoice& x) { return x.choice.kernel == kernel; }));
    CHECK(plan.tile[2] == untuned.tile[2]);
    CHECK(plan.split == untuned.split);
  }
}

}  // namespace
}  // namespace anygemm::test
