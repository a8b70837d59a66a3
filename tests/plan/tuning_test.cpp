// Shapes as text, tuning tables, and how the planner follows a table.
#include "host/ops/tuning/table.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/ops/gemm/planner.h"
#include "host/tools/tune/subject.h"
#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

constexpr const char* kOddKernel = "matrix-f16-u16x16x16-w2x2x1-r3x3x2-b1-ss/split1";

std::string released_table() {
  return read_small_file(std::filesystem::path(ANYGEMM_FIXTURES_DIR) / "reports/tuning-v1.txt", 1U << 16U);
}

DeviceFacts h100_with(const TuningTable& table) {
  DeviceFacts facts = saved_device("nvidia-h100");
  facts.tuning = std::make_shared<TuningTable>(table);
  return facts;
}

DeviceFacts h100_with(const char* shape, const char* kernel, double weight) {
  return h100_with({{{parse_shape(shape), {parse_kernel(kernel), weight}}}});
}

Plan plan_of(const std::string& shape, const DeviceFacts& facts, const PlanOptions& options = {}) {
  return plan_request(tune::subject_for(parse_shape(shape), facts).request, facts, options);
}

TEST_CASE("a shape's text gives the same shape back from a plan", "[tuning]") {
  for (const char* text :
       {"300x200x100 a=f16 b=f32:across d=bf16:rows narrowing=f16,bf16",
        "65x33x77 a=f32:across:unaligned b=f32:unaligned d=f32",
        "64x64x64 a=i8 b=i8 d=i32 level=batch batches=3x2",
        "512x4x2048 a=w4:packed b=f32:packed d=f32 narrowing=f16",
        "768x1x2048 a=q6_k b=f32 d=f32 narrowing=int8 level=portable batches=8x5 experts=64"}) {
    CHECK(plan_of(text, h100_with({})).shape == text);
  }
  CHECK(text_of(parse_shape(" 8x4x2\ta=f64 ")) == "8x4x2 a=f64 b=f64 d=f64");
  // A wide GEMM is the transpose of a tall one.
  CHECK(plan_of("16x64x32", h100_with({})).shape == "64x16x32 a=f32 b=f32 d=f32:rows");
}

TEST_CASE("a shape that makes no sense is refused by the word at fault", "[tuning]") {
  for (const char* word :
       {"a=f17", "a=f16:sideways", "a", "b=f16:across:packed", "d=f32:rows:rows", "level=most",
        "narrowing=", "batches=2", "experts=0", "colour=red", "a=unaligned"}) {
    CHECK_THROWS_WITH(parse_shape(std::string("4x4x4 ") + word), ContainsSubstring(word));
  }
  for (const char* text : {"", "4x4", "4x4x0", "4x4x-4", "4x4x4x4", "4x4x99999999999999999999",
                           "4x4x4 a=f16 a=f16", "4x4x100 a=q4_0", "4x4x4 a=f64 b=f32", "4x4x4294967296"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_shape(text), Error);
  }
}

TEST_CASE("an int8 GEMM follows an entry of any level, and its own level's first", "[tuning]") {
  const std::string shape = "2048x1024x2048 a=i8";
  const std::string shared = "matrix-int8-u16x16x32-w8x1x1-r2x8x4-b2-ps-o1-f2/split1";
  const std::string own = "matrix-int8-u16x16x32-w2x1x1-r2x2x2-b1-ss/split1";
  const DeviceFacts facts = h100_with({{{parse_shape(shape), {parse_kernel(shared), 1.1}},
                                        {parse_shape(shape + " level=batch"), {parse_kernel(own), 1}}}});
  CHECK(plan_of(shape + " level=batch", facts).kernel == own);
  CHECK(plan_of(shape + " level=portable", h100_with(shape.c_str(), shared.c_str(), 1.1)).kernel == shared);

  const DeviceFacts shipped = saved_device("nvidia-h100");
  CHECK(plan_of("4096x4096x4096 a=i8 level=portable", shipped).pipelines ==
        plan_of("4096x4096x4096 a=i8", shipped).pipelines);
}

TEST_CASE("a released table opens whole, and each of its entries is followed", "[tuning]") {
  const DeviceFacts device = saved_device("nvidia-h100");
  const TuningTable table = parse_tuning(released_table(), device);
  REQUIRE(table.entries.size() == 6);
  for (const auto& [shape, tuned] : table.entries)
    CHECK(plan_of(text_of(shape), h100_with(table)).kernel == name_of(tuned.choice));
  const std::string written = format_tuning(table, device);
  CHECK(format_tuning(parse_tuning(written, device), device) == written);

  std::string from_windows = "\xEF\xBB\xBF";
  for (const char letter : written)
    from_windows += letter == '\n' ? std::string("\r\n") : std::string(1, letter);
  CHECK(format_tuning(parse_tuning(from_windows, device), device) == written);
}

TEST_CASE("a damaged or foreign table is refused whole", "[tuning]") {
  const DeviceFacts device = saved_device("nvidia-h100");
  const std::string text = released_table();
  for (size_t length = 0; length + 1 < text.size(); ++length)
    CHECK_THROWS_AS(parse_tuning(text.substr(0, length), device), Error);
  const auto edited = [&](const std::string& old_text, const std::string& new_text) {
    return parse_tuning(std::string(text).replace(text.find(old_text), old_text.size(), new_text), device);
  };
  CHECK_THROWS_WITH(edited("tuning 1", "tuning 3"), ContainsSubstring("format version"));
  CHECK_THROWS_WITH(edited("2330", "2684"), ContainsSubstring("another device"));
  CHECK_THROWS_WITH(edited("| 0.93", "| nan"), ContainsSubstring("line 4"));
  CHECK_THROWS_WITH(edited("| 0.93", "| -1"), ContainsSubstring("weight"));
  CHECK_THROWS_WITH(edited("scalar-u4", "scaler-u4"), ContainsSubstring("scaler"));
  CHECK_THROWS_WITH(edited("1024x1024x1024 a=f32 b=f32 d=f32 narrowing=f16-pairs", "512x512x512"),
                    ContainsSubstring("repeats"));
}

TEST_CASE("an entry serves its own shape and those near it", "[tuning]") {
  const DeviceFacts facts = h100_with("2048x1024x2048 a=f16", kOddKernel, 0.3);
  for (const char* near : {"2048x1024x2048 a=f16", "2304x1000x1920 a=f16", "2048x1024x2048 a=f16 d=f16"}) {
    CAPTURE(near);
    CHECK(plan_of(near, facts).kernel == kOddKernel);
    CHECK(plan_of(near, facts).is_tuned);
  }
  for (const char* far : {"2048x64x2048 a=f16", "2048x1024x2048 a=bf16", "2048x1024x2048 a=f16:across"}) {
    CAPTURE(far);
    CHECK(plan_of(far, facts).kernel == plan_of(far, h100_with({})).kernel);
    CHECK_FALSE(plan_of(far, facts).is_tuned);
  }
  // On its own shape a measurement outranks the estimates.
  CHECK(plan_of("2048x1024x2048 a=f16", h100_with("2048x1024x2048 a=f16", kOddKernel, 50)).kernel ==
        kOddKernel);
}

TEST_CASE("a table gives way to the caller, and cannot narrow or reorder", "[tuning]") {
  const char* shape = "2048x1024x2048 a=f16";
  const DeviceFacts facts = h100_with(shape, kOddKernel, 0.01);
  CHECK_FALSE(plan_of(shape, facts, {.avoided_kernels = {"matrix"}}).is_tuned);
  CHECK_FALSE(plan_of(shape, facts, {.forced_kernel = "scalar"}).is_tuned);
  for (const auto& [other, kernel] :
       {std::pair{"2048x1024x2048", kOddKernel},
        {"2048x1024x2048 a=f16 level=portable", kOddKernel},
        {"2048x1024x2048 a=f16 level=batch", kOddKernel},
        {"2048x1024x2048 a=f16 level=batch", "scalar-u4x4x4-w16x8x1-r1x1x4-b1/split8"}}) {
    CAPTURE(other, kernel);
    CHECK(plan_of(other, h100_with(other, kernel, 0.01)).kernel == plan_of(other, h100_with({})).kernel);
  }
}

TEST_CASE("the H100's table is carried, and every entry of it can run", "[tuning]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  const TuningTable& table = shipped_tuning(facts);
  CHECK(table.entries.size() > 100);
  for (const auto& [shape, tuned] : table.entries) {
    CAPTURE(text_of(shape));
    CHECK(plan_of(text_of(shape), facts).kernel == name_of(tuned.choice));
  }
  for (const auto& [shape, tuned] : table.attention_entries) {
    CAPTURE(text_of(shape));
    CHECK(plan_request(attention_of(shape), facts, {}).kernel == name_of(tuned.choice));
  }
  CHECK(shipped_tuning(saved_device("nvidia-rtx-4090")).entries.empty());
}

TEST_CASE("a table serves every product of its chip, under the same driver", "[tuning]") {
  DeviceFacts facts = saved_device("nvidia-h100");
  const size_t entries = shipped_tuning(facts).entries.size();
  facts.device_id = 0x2335;  // An H200.
  CHECK(shipped_tuning(facts).entries.size() == entries);
  facts.driver_id = saved_device("nvidia-nvk").driver_id;
  CHECK(shipped_tuning(facts).entries.empty());
}

TEST_CASE("split-f16 is chosen only where it is allowed and pays", "[tuning]") {
  const auto split_f16 = [](const char* shape, const char* device = "nvidia-rtx-4090") {
    return parse_kernel(plan_of(shape, saved_device(device)).kernel).kernel.split_f16;
  };
  CHECK(split_f16("4096x4096x4096 narrowing=f16-pairs", "nvidia-h100"));
  CHECK(plan_of("4096x4096x4096 narrowing=f16-pairs", saved_device("nvidia-h100")).headroom > 2);
  CHECK_FALSE(split_f16("4096x4096x4096"));
  CHECK_FALSE(split_f16("4096x4096x256 narrowing=f16-pairs"));
  CHECK_FALSE(split_f16("4096x1x4096 narrowing=f16-pairs"));
  CHECK_FALSE(split_f16("4096x4096x4096 narrowing=f16-pairs level=batch"));
  CHECK_FALSE(split_f16("4096x4096x4096 narrowing=f16-pairs level=portable"));
  CHECK_FALSE(split_f16("4096x4096x4096 narrowing=f16-pairs", "amd-rdna2"));
}

}  // namespace
}  // namespace anygemm::test
