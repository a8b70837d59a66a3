// Tests attention through the public API.
#include "host/cpu/reference/attention.h"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "host/cpu/reference/attention_data.h"
#include "host/cpu/reference/convert.h"
#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Type;

// The cases share these two, because each new pipeline takes seconds to compile on a software device.

// What anygemm_attention_init gives, and the causal flag.
host::Attention causal_attention() {
  constexpr uint64_t kQueries = 3;
  constexpr uint64_t kKeys = 1100;
  return host::with_dense_strides({.queries = kQueries,
                                   .keys = kKeys,
                                   .heads = 4,
                                   .key_heads = 2,
                                   .key_dim = 16,
                                   .value_dim = 8,
                                   .k = {.type = Type::f16},
                                   .v = {.type = Type::f16},
                                   .first_position = kKeys - kQueries,
                                   .is_causal = true,
                                   .scale = 0.25,
                                   .narrowing = {.f16 = true, .bf16 = true}});
}

// No field has its default, and the tensors are [batch][head][row][element], with gaps.
host::Attention elaborate_attention() {
  return {.batches = 3,
          .queries = 5,
          .keys = 70,
          .heads = 6,
          .key_heads = 2,
          .key_dim = 64,
          .value_dim = 32,
          .q = {Type::bf16, 1, 72, 400, 2400},
          .k = {Type::q8_0, 1, 96, 6720, 13472},
          .v = {Type::q4_1, 1, 32, 2272, 0},
          .output = {Type::f16, 2, 67, 340, 2050},
          .mask = {Type::f32, 1, 71, 360, 1100},
          .has_mask = true,
          .mask_heads = 3,
          .mask_batches = 2,
          .has_sinks = true,
          .first_position = 50,
          .window = 20,
          .scale = 0.07,
          .soft_cap = 2.5,
          .max_bias = 4};
}

struct Array {
  Operand operand;
  anygemm_span anygemm_operands::*span;
  uint64_t anygemm_plan_info::*bytes;
  const char* name;
};

constexpr std::array<Array, 6> kArrays{
    {{Operand::a, &anygemm_operands::a, &anygemm_plan_info::a_bytes, "a (the queries)"},
     {Operand::b, &anygemm_operands::b, &anygemm_plan_info::b_bytes, "b (the keys)"},
     {Operand::c, &anygemm_operands::c, &anygemm_plan_info::c_bytes, "c (the values)"},
     {Operand::d, &anygemm_operands::d, &anygemm_plan_info::d_bytes, "d (the output)"},
     {Operand::mask, &anygemm_operands::mask, &anygemm_plan_info::mask_bytes, "mask"},
     {Operand::sinks, &anygemm_operands::sinks, &anygemm_plan_info::sinks_bytes, "sinks"}}};

// An attention's operands in buffers. Each span has exactly the size that is needed, and a guard follows it.
class Sample {
 public:
  Sample(Device& device, const host::Attention& attention) : device_(device), attention_(attention) {
    for (const Array& array : kArrays) {
      const uint64_t extent = extent_bytes(attention, array.operand);
      if (extent == 0) continue;
      std::vector<std::byte>& bytes = bytes_[array.operand];
      bytes.assign(extent + kGuardBytes, std::byte{0x7e});
      const std::span used = std::span(bytes).first(extent);
      if (array.operand != Operand::d) fill_operand(attention, array.operand, used, 1 + bytes_.size());
      if (array.operand == Operand::mask) vary_mask(used);
      const Buffer& buffer = buffers_.emplace(array.operand, device.allocate(bytes.size())).first->second;
      device.upload(buffer, 0, bytes.data(), bytes.size());
      operands.*array.span = {buffer.span().address, extent};
    }
  }

  void add_workspace(uint64_t bytes) {
    operands.workspace = buffers_.emplace(Operand::workspace, device_.allocate(bytes)).first->second.span();
  }

  [[nodiscard]] std::vector<std::byte> output() const {
    std::vector<std::byte> bytes(bytes_.at(Operand::d).size());
    device_.download(buffers_.at(Operand::d), 0, bytes.data(), bytes.size());
    return bytes;
  }

  [[nodiscard]] bool is_untouched() const { return output() == bytes_.at(Operand::d); }

  void check_result() const {
    const std::vector<std::byte> found = output();
    host::Operands on_host;
    for (const auto& [operand, given] : bytes_) {
      const std::vector<std::byte>& bytes = operand == Operand::d ? found : given;
      on_host[operand] = {reinterpret_cast<uintptr_t>(bytes.data()), bytes.size()};
    }
    const host::CheckResult result = check_attention(attention_, on_host, {.coverage = host::Coverage::full});
    check_passed({.passed = result.passed(), .message = describe(result)});
    CHECK(std::ranges::equal(std::span(found).last(kGuardBytes),
                             std::span(bytes_.at(Operand::d)).last(kGuardBytes)));
  }

  anygemm_operands operands = anygemm_operands_init();

 private:
  static constexpr size_t kGuardBytes = 256;

  // The planes would otherwise be alike, and the wrong one would pass.
  void vary_mask(std::span<std::byte> bytes) const {
    const Type type = attention_.mask.type;
    for (size_t at = 0; at < bytes.size(); at += element_bytes(type))
      store_element(type, load_element(type, &bytes[at]) - static_cast<double>(at % 13), &bytes[at]);
  }

  Device& device_;
  host::Attention attention_;
  std::map<Operand, std::vector<std::byte>> bytes_;
  std::map<Operand, Buffer> buffers_;
};

TEST_CASE("Attention's default scale is the reciprocal root of key_dim", "[api][attention]") {
  for (uint64_t key_dim = 1; key_dim <= host::kMaxHeadDim; ++key_dim) {
    CAPTURE(key_dim);
    const double expected = 1 / std::sqrt(static_cast<double>(key_dim));
    const double scale = anygemm_attention_init(ANYGEMM_F16, 1, 1, 1, 1, key_dim, 8).scale;
    REQUIRE(std::abs(scale - expected) <= 2 * std::numeric_limits<double>::epsilon() * expected);
  }
  CHECK(anygemm_attention_init(ANYGEMM_F16, 1, 1, 1, 1, 64, 8).scale == 0.125);
  CHECK(anygemm_attention_init(ANYGEMM_F16, 5, 3, 1, 1, 64, 8).first_position == -2);
}

TEST_CASE_METHOD(ApiFixture, "Attention's defaults describe dense tensors", "[api][device][attention]") {
  host::Attention expected = causal_attention();
  expected.batches = 2;
  anygemm_attention attention = anygemm_attention_init(ANYGEMM_F16, 3, expected.keys, 4, 2, 16, 8);
  attention.batches = 2;
  attention.flags = ANYGEMM_ATTENTION_CAUSAL;
  SECTION("without a mask") {}
  SECTION("with a mask for each batch") {
    attention.flags |= ANYGEMM_ATTENTION_WITH_MASK;
    attention.mask_batches = expected.mask_batches = 2;
    expected.has_mask = true;
    expected.mask.type = Type::f16;
  }
  const Sample sample(device, expected);
  device.attend(attention, sample.operands);
  sample.check_result();
}

TEST_CASE_METHOD(ApiFixture, "Both layers compute attention with every field set",
                 "[api][device][attention]") {
  const host::Attention expected = elaborate_attention();
  const anygemm_attention attention = public_attention(expected);
  const Plan enqueued = device.attention_plan(attention);
  const Sample managed(device, expected);
  for (const Array& array : kArrays)
    CHECK(enqueued.info().*array.bytes == (managed.operands.*array.span).bytes);
  device.enqueue(enqueued, managed.operands);
  managed.check_result();

  const Plan recorded(device.context(), attention);
  Sample embedded(device, expected);
  embedded.add_workspace(recorded.info().workspace_bytes);
  device.submit([&](VkCommandBuffer_T* commands) { recorded.record(commands, embedded.operands); }, 0);
  embedded.check_result();
}

TEST_CASE_METHOD(ApiFixture, "Attention has the same bits slice by slice, in its least workspace",
                 "[api][device][attention]") {
  host::Attention expected = causal_attention();
  expected.determinism = host::Determinism::batch;
  const anygemm_attention attention = public_attention(expected);
  const Context context(device.vulkan());
  const Plan whole = context.attention_plan(attention);
  CHECK(whole.info().slice_count == 1);
  CHECK(whole.info().mask_bytes + whole.info().sinks_bytes == 0);
  Sample at_once(device, expected);
  at_once.add_workspace(whole.info().workspace_bytes);
  device.submit([&](VkCommandBuffer_T* commands) { whole.record(commands, at_once.operands); }, 0);
  at_once.check_result();

  anygemm_plan_options options = anygemm_plan_options_init();
  options.slice_seconds = whole.info().estimated_seconds / 4;
  options.workspace_limit = context.least_workspace(attention);
  CHECK(options.workspace_limit == whole.info().least_workspace_bytes);
  CHECK(options.workspace_limit < whole.info().workspace_bytes);
  const Plan plan = context.attention_plan(attention, options);
  const anygemm_plan_info info = plan.info();
  CHECK(info.slice_count > 1);
  CHECK(info.workspace_bytes == options.workspace_limit);
  Sample sliced(device, expected);
  sliced.add_workspace(info.workspace_bytes);
  uint64_t marks = 0;
  for (uint64_t slice = 0; slice < info.slice_count; ++slice) {
    const auto record = [&](anygemm_recording* recording) {
      sliced.operands.marks = recording->marks;
      plan.record_slice(slice, recording->commands, sliced.operands);
      recording->expected_marks = plan.slice_info(slice).marks;
    };
    device.submit_paced("attention", record, 0);
    marks += plan.slice_info(slice).marks;
  }
  CHECK(marks == info.marks);
  CHECK((sliced.output() == at_once.output()));

  // The last query again, by itself.
  anygemm_attention last = attention;
  last.queries = 1;
  last.first_position += 2;
  Sample alone(device, expected);
  const uint64_t skipped = 2 * sizeof(float) * attention.output.row_stride;
  alone.operands.a.address += 2 * sizeof(float) * attention.q.row_stride;
  alone.operands.d.address += skipped;
  device.attend(last, alone.operands);
  const std::vector<std::byte> one_row = alone.output();
  const std::vector<std::byte> all_rows = at_once.output();
  CHECK(std::ranges::equal(std::span(one_row).subspan(skipped), std::span(all_rows).subspan(skipped)));
}

TEST_CASE_METHOD(ApiFixture, "Attention's kernel can be forced and avoided", "[api][device][attention]") {
  anygemm_attention attention = public_attention(causal_attention());
  const std::string chosen = device.attention_plan(attention).info().kernel;
  CHECK(chosen.starts_with("attention-"));
  anygemm_plan_options options = anygemm_plan_options_init();
  options.forced_kernel = chosen.c_str();
  CHECK(device.attention_plan(attention, options).info().kernel == chosen);

  uint64_t bytes = 0;
  const auto ask = [&] {
    return anygemm_least_attention_workspace(device.context(), &attention, &options, &bytes, &error);
  };
  options.forced_kernel = "vector";
  check_refusal(ask(), "'vector' is not the name of an attention kernel");
  options.forced_kernel = "matrix";
  if (shader_facts(device.context()).f16_matrix_shape[0] != 0) CHECK(ask() == ANYGEMM_OK);
  attention.narrowing = ANYGEMM_NARROW_TO_BF16 | ANYGEMM_NARROW_TO_INT8;
  check_refusal(ask(), "forced_kernel is matrix", ANYGEMM_UNSUPPORTED);

  const char* const avoided = "scalar";
  options.forced_kernel = nullptr;
  options.avoided_kernels = &avoided;
  options.avoided_kernel_count = 1;
  check_refusal(ask(), "avoided_kernels", ANYGEMM_UNSUPPORTED);
}

TEST_CASE_METHOD(ApiFixture, "Attention without queries does nothing, and without keys gives zeros",
                 "[api][device][attention]") {
  for (const auto size : {&anygemm_attention::queries, &anygemm_attention::batches}) {
    anygemm_attention attention = public_attention(causal_attention());
    attention.*size = 0;
    const Plan plan = device.attention_plan(attention);
    CHECK(plan.info().slice_count == 0);
    CHECK(plan.info().workspace_bytes == 0);
    device.enqueue(plan, anygemm_operands_init());
  }

  host::Attention keyless = causal_attention();
  keyless.keys = 0;
  const Sample sample(device, keyless);
  CHECK(sample.operands.a.address + sample.operands.b.address + sample.operands.c.address == 0);
  device.attend(public_attention(keyless), sample.operands);
  const std::vector<std::byte> output = sample.output();
  CHECK(std::ranges::all_of(std::span(output).first(sample.operands.d.bytes),
                            [](std::byte byte) { return byte == std::byte{0}; }));
}

TEST_CASE_METHOD(ApiFixture, "Attention takes shorter and longer structs", "[api][device][attention]") {
  const host::Attention expected = causal_attention();
  anygemm_attention attention = public_attention(expected);
  Sample sample(device, expected);

  SECTION("Missing fields get the defaults of the sizes") {
    attention.struct_size = offsetof(anygemm_attention, first_position);
    attention.first_position = 0;
    attention.scale = 1;
    attention.determinism = attention.reserved = 99;
    sample.operands.struct_size = offsetof(anygemm_operands, mask);
    device.attend(attention, sample.operands);
    sample.check_result();
  }
  SECTION("Older operands have no mask") {
    Sample masked(device, elaborate_attention());
    masked.operands.struct_size = offsetof(anygemm_operands, mask);
    attention = public_attention(elaborate_attention());
    check_refusal(anygemm_attend(device.get(), &attention, nullptr, &masked.operands, &error),
                  "mask is null");
  }
  SECTION("An older description is not overrun") {
    anygemm_plan_info info = anygemm_plan_info_init();
    info.struct_size = offsetof(anygemm_plan_info, mask_bytes);
    info.mask_bytes = info.sinks_bytes = 12345;
    REQUIRE(anygemm_describe_plan(device.attention_plan(attention).get(), &info, &error) == ANYGEMM_OK);
    CHECK(info.d_bytes == sample.operands.d.bytes);
    CHECK((info.mask_bytes == 12345 && info.sinks_bytes == 12345));
  }
  SECTION("Later fields must be zero") {
    Longer longer(attention, 1);
    const auto attend = [&] {
      return anygemm_attend(device.get(), &longer.known, nullptr, &sample.operands, &error);
    };
    check_refusal(attend(), "attention sets a field", ANYGEMM_UNSUPPORTED);
    CHECK(sample.is_untouched());
    longer.later = 0;
    CHECK(attend() == ANYGEMM_OK);
    sample.check_result();
  }
}

TEST_CASE_METHOD(ApiFixture, "Every call refuses a bad attention by the field's name",
                 "[api][device][attention]") {
  const anygemm_attention good = public_attention(elaborate_attention());
  const Sample sample(device, elaborate_attention());
  anygemm_attention bad = good;
  anygemm_plan* plan = nullptr;
  uint64_t bytes = 12345;
  const auto check_calls = [&](const anygemm_attention* given, const std::string& words,
                               anygemm_status status) {
    const anygemm_context* context = device.context();
    check_refusal(anygemm_create_attention_plan(context, given, nullptr, &plan, &error), words, status);
    check_refusal(anygemm_create_device_attention_plan(device.get(), given, nullptr, &plan, &error), words,
                  status);
    check_refusal(anygemm_least_attention_workspace(context, given, nullptr, &bytes, &error), words, status);
    check_refusal(anygemm_attend(device.get(), given, nullptr, &sample.operands, &error), words, status);
  };
  // `field` is part of `bad`.
  const auto refused = [&]<typename Field>(Field& field, std::type_identity_t<Field> value,
                                           const std::string& words,
                                           anygemm_status status = ANYGEMM_INVALID_ARGUMENT) {
    field = value;
    check_calls(&bad, words, status);
    bad = good;
  };

  check_calls(nullptr, "attention is null", ANYGEMM_INVALID_ARGUMENT);
  refused(bad.struct_size, 0, "attention.struct_size is 0");
  refused(bad.flags, 8, "attention.flags is 8");
  refused(bad.reserved, 1, "attention.reserved is 1");
  refused(bad.narrowing, 16, "attention.narrowing is 16");
  refused(bad.determinism, 3, "attention.determinism is 3");
  refused(bad.determinism, ANYGEMM_DETERMINISM_PORTABLE, "narrowing permits nothing", ANYGEMM_UNSUPPORTED);

  constexpr uint64_t kTooLong = (uint64_t{1} << 28U) + 1;
  refused(bad.batches, kTooLong, "batches is 268435457");
  refused(bad.queries, kTooLong, "queries is 268435457");
  refused(bad.keys, UINT64_MAX, "keys is 18446744073709551615");
  refused(bad.heads, 0, "heads is 0");
  refused(bad.heads, 65536, "heads is 65536");
  refused(bad.key_heads, 0, "key_heads is 0");
  refused(bad.key_heads, 4, "not a multiple of key_heads");
  refused(bad.key_dim, 0, "key_dim is 0");
  refused(bad.key_dim, 1056, "key_dim is 1056");
  refused(bad.key_dim, 48, "key_dim is 48, which is not whole blocks");
  refused(bad.value_dim, 0, "value_dim is 0");
  refused(bad.value_dim, 1056, "value_dim is 1056");
  refused(bad.value_dim, 16, "value_dim is 16, which is not whole blocks");
  refused(bad.mask_heads, 0, "mask_heads is 0");
  refused(bad.mask_heads, 7, "mask_heads is 7");
  refused(bad.mask_batches, 0, "mask_batches is 0");
  refused(bad.mask_batches, 4, "mask_batches is 4");
  refused(bad.first_position, INT64_MIN, "first_position");
  refused(bad.first_position, kTooLong, "first_position");

  for (const auto& [tensor, name] : std::map<anygemm_tensor*, std::string>{
           {&bad.q, "q"}, {&bad.k, "k"}, {&bad.v, "v"}, {&bad.mask, "mask"}, {&bad.output, "output"}}) {
    refused(tensor->reserved, 1, "attention." + name + ".reserved is 1");
    refused(tensor->type, 99, "attention." + name + ".type is 99");
    refused(tensor->type, ANYGEMM_F64, name + ".type is f64");
    refused(tensor->type, ANYGEMM_I8, name + ".type is i8");
    refused(tensor->type, ANYGEMM_Q4_K, name + ".type is q4_k");
    refused(tensor->row_stride, uint64_t{1} << 63U, name + "'s size overflows");
  }
  refused(bad.q.type, ANYGEMM_Q8_0, "q.type is q8_0");
  refused(bad.k.element_stride, 2, "k.element_stride is 2");
  refused(bad.k.row_stride, 65, "k.row_stride is 65");
  refused(bad.v.head_stride, 2273, "v.head_stride is 2273");
  refused(bad.v.batch_stride, 1, "v.batch_stride is 1");
  refused(bad.output.element_stride, 0, "output's strides let its elements overlap");
  refused(bad.output.row_stride, 62, "output's strides let its elements overlap");
  refused(bad.output.batch_stride, 0, "output's strides let its elements overlap");

  for (const double value : {std::nan(""), std::numeric_limits<double>::infinity(), 1e38, -1e38}) {
    refused(bad.scale, value, "scale must be a number");
    refused(bad.soft_cap, value, "soft_cap must be a number");
    refused(bad.max_bias, value, "max_bias must be a number");
  }
  refused(bad.soft_cap, -1, "soft_cap must be a number");
  refused(bad.soft_cap, 1e-40, "soft_cap is too small");
  refused(bad.max_bias, -1, "max_bias must be a number");

  CHECK(plan == nullptr);
  CHECK(bytes == 12345);
  CHECK(sample.is_untouched());

  // Without its flag, nothing about the mask counts.
  bad.flags = 0;
  bad.mask = {.type = 99, .reserved = 1};
  bad.mask_heads = bad.mask_batches = 0;
  CHECK(anygemm_least_attention_workspace(device.context(), &bad, nullptr, &bytes, &error) == ANYGEMM_OK);
}

TEST_CASE_METHOD(ApiFixture, "Attention's calls refuse null arguments and bad options",
                 "[api][device][attention]") {
  const anygemm_attention good = public_attention(causal_attention());
  const anygemm_context* context = device.context();
  const anygemm_operands operands = anygemm_operands_init();
  anygemm_plan* plan = nullptr;
  uint64_t bytes = 0;
  check_refusal(anygemm_create_attention_plan(nullptr, &good, nullptr, &plan, &error), "context is null");
  check_refusal(anygemm_create_attention_plan(context, &good, nullptr, nullptr, &error), "plan is null");
  check_refusal(anygemm_create_device_attention_plan(nullptr, &good, nullptr, &plan, &error),
                "device is null");
  check_refusal(anygemm_least_attention_workspace(nullptr, &good, nullptr, &bytes, &error),
                "context is null");
  check_refusal(anygemm_least_attention_workspace(context, &good, nullptr, nullptr, &error), "bytes is null");
  check_refusal(anygemm_attend(nullptr, &good, nullptr, &operands, &error), "device is null");
  check_refusal(anygemm_attend(device.get(), &good, nullptr, nullptr, &error), "operands is null");

  REQUIRE(anygemm_least_attention_workspace(context, &good, nullptr, &bytes, &error) == ANYGEMM_OK);
  anygemm_plan_options options = anygemm_plan_options_init();
  options.workspace_limit = bytes - 1;
  check_refusal(anygemm_create_attention_plan(context, &good, &options, &plan, &error),
                "needs at least " + std::to_string(bytes) + " bytes");
  options.load_percent = 0;
  check_refusal(anygemm_create_attention_plan(context, &good, &options, &plan, &error),
                "options.load_percent");
}

TEST_CASE_METHOD(ApiFixture, "Both layers refuse a bad operand of attention by its name",
                 "[api][device][attention]") {
  const Plan plan = device.attention_plan(public_attention(elaborate_attention()));
  Sample sample(device, elaborate_attention());
  sample.add_workspace(plan.info().workspace_bytes);
  const anygemm_operands& good = sample.operands;
  const auto refused_to_record = [&](const anygemm_operands& operands, const std::string& words) {
    const auto record = [&](VkCommandBuffer_T* commands) {
      check_refusal(anygemm_record(plan.get(), commands, &operands, &error), words);
      check_refusal(anygemm_record_slice(plan.get(), 0, commands, &operands, &error), words);
    };
    device.submit(record, 0);
  };
  const auto refused = [&](anygemm_span anygemm_operands::*field, anygemm_span span,
                           const std::string& words) {
    anygemm_operands operands = good;
    operands.*field = span;
    check_refusal(anygemm_enqueue(device.get(), plan.get(), &operands, &error), words);
    refused_to_record(operands, words);
  };

  for (const Array& array : kArrays) {
    const anygemm_span span = good.*array.span;
    const std::string name = array.name;
    refused(array.span, {}, name + " is null");
    refused(array.span, {span.address, span.bytes - 1}, name + " is too small");
    refused(array.span, {span.address + 1, span.bytes}, name + "'s address is not a multiple of");
    refused(array.span, {good.workspace.address, span.bytes}, name + " overlaps the workspace");
  }
  refused(&anygemm_operands::b, {good.b.address + 1, good.b.bytes}, "multiple of 2 bytes");
  refused(&anygemm_operands::c, {good.c.address + 2, good.c.bytes}, "multiple of 4 bytes");

  const anygemm_span workspace = good.workspace;
  refused(&anygemm_operands::workspace, {workspace.address, workspace.bytes - 1}, "workspace is too small");
  refused(&anygemm_operands::workspace, {workspace.address + 8, workspace.bytes},
          "workspace's address is not a multiple of 16");
  const Buffer spare = device.allocate(good.b.bytes);  // The largest operand.
  for (const Array& array : kArrays) {
    if (array.operand == Operand::d) continue;
    anygemm_operands operands = good;
    operands.d = operands.*array.span = spare.span();
    const std::string words = array.name + std::string(" overlaps d (the output)");
    check_refusal(anygemm_enqueue(device.get(), plan.get(), &operands, &error), words);
    refused_to_record(operands, words);
  }
  anygemm_operands without_workspace = good;
  without_workspace.workspace = {};
  refused_to_record(without_workspace, "workspace is null");
  CHECK(sample.is_untouched());
}

}  // namespace
}  // namespace anygemm::test
