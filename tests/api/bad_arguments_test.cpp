// Tests that the C API names every bad argument, and writes nothing.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <string>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;

template <typename Struct>
struct Fault {
  const char* words;
  void (*spoil)(Struct&);
  anygemm_status status = ANYGEMM_INVALID_ARGUMENT;
};

const std::vector<Fault<anygemm_problem>> kProblemFaults{
    {"problem.struct_size", [](auto& p) { p.struct_size = 0; }},
    {"problem.struct_size", [](auto& p) { p.struct_size = 12; }},
    {"problem.struct_size", [](auto& p) { p.struct_size = 0xcccccccc; }},
    {"problem.reserved", [](auto& p) { p.reserved = 1; }},
    {"a.leading_dimension", [](auto& p) { p.a.leading_dimension = p.k - 1; }},
    {"b.leading_dimension", [](auto& p) { p.b.leading_dimension = p.n - 1; }},
    {"c.leading_dimension", [](auto& p) { p.c.leading_dimension = 1; }},
    {"d.leading_dimension", [](auto& p) { p.d.leading_dimension = 1; }},
    {"m is", [](auto& p) { p.m = UINT64_MAX; }},
    {"k is", [](auto& p) { p.k = uint64_t{1} << 32; }},
    {"a's size overflows", [](auto& p) { p.a.leading_dimension = uint64_t{1} << 62; }},
    {"b's size overflows",
     [](auto& p) {
       p.batch_count[1] = 5;
       p.b.batch_stride[1] = uint64_t{1} << 62;
     }},
    {"b.batch_divisor", [](auto& p) { p.b.batch_divisor[1] = 0; }},
    {"d.batch_stride", [](auto& p) { p.batch_count[0] = 2; }},
    {"alpha is beyond the range of f32", [](auto& p) { p.alpha = 1e39; }},
    {"beta is beyond the range of f32", [](auto& p) { p.beta = -1e39; }},
    {"a.type", [](auto& p) { p.a.type = 1000; }},
    {"b.layout", [](auto& p) { p.b.layout = 2; }},
    {"c.transposed", [](auto& p) { p.c.transposed = 2; }},
    {"d is packed", [](auto& p) { p.d.packing = 1; }},
    {"a.packing", [](auto& p) { p.a.packing = 1000; }},
    {"k is 7, which is not a whole number of q4_0 blocks", [](auto& p) { p.a.type = ANYGEMM_Q4_0; }},
    {"b is q8_0", [](auto& p) { p.b.type = ANYGEMM_Q8_0; }},
    {"a is i8", [](auto& p) { p.a.type = ANYGEMM_I8; }},
    {"group size is 48",
     [](auto& p) {
       p = anygemm_problem_init(ANYGEMM_W4, 5, 6, 96);
       p.group_size = 48;
     }},
    {"problem.group_scale_type",
     [](auto& p) {
       p.a.type = ANYGEMM_W8;
       p.group_scale_type = 1000;
     }},
    {"problem.group_size", [](auto& p) { p.group_size = 32; }},
    {"problem.side_arrays", [](auto& p) { p.side_arrays = 8; }},
    {"a_zeros", [](auto& p) { p.side_arrays = ANYGEMM_WITH_A_ZEROS; }},
    {"b_scales", [](auto& p) { p.side_arrays = ANYGEMM_WITH_B_SCALES; }},
    {"experts", [](auto& p) { p.experts = UINT64_MAX; }},
    {"a is f64", [](auto& p) { p.a.type = ANYGEMM_F64; }},
    {"problem.bias is", [](auto& p) { p.bias = 3; }},
    {"problem.bias_type", [](auto& p) { p.bias_type = UINT32_MAX; }},
    {"problem.activation", [](auto& p) { p.activation = 4; }},
    {"problem.narrowing", [](auto& p) { p.narrowing = uint64_t{1} << 40; }},
    {"problem.accumulator", [](auto& p) { p.accumulator = 4; }},
    {"problem.accumulator", [](auto& p) { p.accumulator = ANYGEMM_ACCUMULATOR_F64; }, ANYGEMM_UNSUPPORTED},
    {"problem.accumulator", [](auto& p) { p.accumulator = ANYGEMM_ACCUMULATOR_I32; }, ANYGEMM_UNSUPPORTED},
};

const std::vector<Fault<anygemm_plan_options>> kOptionFaults{
    {"options.struct_size", [](auto& o) { o.struct_size = 0; }},
    {"load_percent", [](auto& o) { o.load_percent = 0; }},
    {"load_percent", [](auto& o) { o.load_percent = 101; }},
    {"slice_seconds", [](auto& o) { o.slice_seconds = -1; }},
    {"slowness", [](auto& o) { o.slowness = NAN; }},
    {"no-such-kernel", [](auto& o) { o.forced_kernel = "no-such-kernel"; }},
    {"avoided_kernels is null", [](auto& o) { o.avoided_kernel_count = 1; }},
    {"avoided_kernel_count", [](auto& o) { o.avoided_kernel_count = UINT64_MAX; }},
};

const std::vector<Fault<anygemm_operands>> kOperandFaults{
    {"operands.struct_size", [](auto& o) { o.struct_size = 0; }},
    {"a is null", [](auto& o) { o.a.address = 0; }},
    {"bias is null", [](auto& o) { o.bias = {}; }},
    {"b is too small", [](auto& o) { --o.b.bytes; }},
    {"c is too small", [](auto& o) { o.c.bytes = 0; }},
    {"d is too small", [](auto& o) { --o.d.bytes; }},
    {"a's address", [](auto& o) { o.a.address += 2; }},
    {"d's address plus its size overflows", [](auto& o) { o.d.address = UINT64_MAX - 7; }},
    {"a is also the output", [](auto& o) { o.a.address = o.d.address; }},
    {"a overlaps d", [](auto& o) { o.a.address = o.d.address + 4; }},
    {"c overlaps d", [](auto& o) { o.c.address = o.d.address + 4; }},
};

const std::vector<Fault<anygemm_host_operands>> kHostOperandFaults{
    {"operands.struct_size", [](auto& o) { o.struct_size = 0; }},
    {"b is null", [](auto& o) { o.b = nullptr; }},
    {"d is null", [](auto& o) { o.d = nullptr; }},
    {"b overlaps d", [](auto& o) { o.b = std::next(static_cast<const float*>(o.d)); }},
    {"a is too small", [](auto& o) { --o.a_bytes; }},
    {"c is too small", [](auto& o) { --o.c_bytes; }},
    {"d is too small", [](auto& o) { --o.d_bytes; }},
    {"bias is too small", [](auto& o) { --o.bias_bytes; }},
};

const std::vector<Fault<anygemm_device_options>> kDeviceFaults{
    {"options.struct_size", [](auto& o) { o.struct_size = 0; }},
    {"load_percent", [](auto& o) { o.load_percent = 0; }},
    {"submission_seconds", [](auto& o) { o.submission_seconds = 0; }},
    {"timeout_seconds", [](auto& o) { o.timeout_seconds = INFINITY; }},
    {"validation", [](auto& o) { o.validation = 3; }},
    {"disk_cache", [](auto& o) { o.disk_cache = 2; }},
    {"ignore_user_limits", [](auto& o) { o.ignore_user_limits = 2; }},
    {"skip_self_tests", [](auto& o) { o.skip_self_tests = 2; }},
    {"options.reserved", [](anygemm_device_options& o) { o.reserved = 1; }},
    {"copy_threads", [](auto& o) { o.copy_threads = 65; }},
    {"trace", [](auto& o) { o.trace_file = ""; }},
    {"no such card", [](auto& o) { o.device = "no such card"; }},
};

const std::vector<Fault<anygemm_vulkan>> kVulkanFaults{
    {"vulkan.struct_size", [](auto& v) { v.struct_size = 0; }},
    {"vulkan.api_version", [](auto& v) { v.api_version = 0; }},
    {"1.2", [](auto& v) { v.api_version = VK_API_VERSION_1_1; }, ANYGEMM_UNSUPPORTED},
    {"vulkan.get_instance_proc_addr", [](auto& v) { v.get_instance_proc_addr = nullptr; }},
    {"vulkan.instance", [](auto& v) { v.instance = nullptr; }},
    {"vulkan.physical_device", [](auto& v) { v.physical_device = nullptr; }},
    {"vulkan.device is", [](auto& v) { v.device = nullptr; }},
    {"vulkan.device_create_info", [](auto& v) { v.device_create_info = nullptr; }},
};

host::Problem problem_with_every_operand() {
  host::Problem problem = plain_problem(5, 6, 7);
  problem.beta = 2;
  problem.bias = host::Bias::per_row;
  return problem;
}

// Good arguments for every call, of which a test spoils one at a time.
struct GoodArguments : ApiFixture {
  Case test_case{problem_with_every_operand()};
  anygemm_problem problem = public_problem(test_case.problem());
  Plan plan = device.plan(problem);
  CaseInBuffers uploaded{device, test_case, plan.info().workspace_bytes};
  std::vector<std::byte> host_d = test_case.bytes(Operand::d);
  anygemm_host_operands host_operands = public_host_operands(test_case, host_d);

  template <typename Struct, typename Call>
  void check_each(const std::vector<Fault<Struct>>& faults, const Struct& good, const Call& call) {
    for (const Fault<Struct>& fault : faults) {
      Struct bad = good;
      fault.spoil(bad);
      check_refusal(call(&bad), fault.words, fault.status);
    }
  }

  void check_nothing_was_written() {
    CHECK((host_d == test_case.bytes(Operand::d)));
    CHECK((uploaded.download_d() == test_case.bytes(Operand::d)));
  }

  void check_good_arguments_work() {
    device.enqueue(plan, uploaded.operands);
    uploaded.check_result(test_case);
    device.multiply(problem, host_operands);
    check_passed(test_case.verdict(host_d));
  }
};

TEST_CASE_METHOD(GoodArguments, "A bad problem or option is named, and nothing is written", "[api][device]") {
  anygemm_plan* made = nullptr;
  uint64_t bytes = 123;
  using Problem = const anygemm_problem*;
  using Options = const anygemm_plan_options*;
  const auto check_call = [&](const auto& call) {
    check_each(kProblemFaults, problem, [&](Problem bad) { return call(bad, nullptr); });
    check_each(kOptionFaults, anygemm_plan_options_init(), [&](Options bad) { return call(&problem, bad); });
    check_refusal(call(nullptr, nullptr), "problem is null");
  };
  check_call(
      [&](Problem p, Options o) { return anygemm_create_plan(device.context(), p, o, &made, &error); });
  check_call(
      [&](Problem p, Options o) { return anygemm_create_device_plan(device.get(), p, o, &made, &error); });
  check_call(
      [&](Problem p, Options o) { return anygemm_least_workspace(device.context(), p, o, &bytes, &error); });
  check_call(
      [&](Problem p, Options o) { return anygemm_multiply(device.get(), p, o, &uploaded.operands, &error); });
  check_call([&](Problem p, Options o) {
    return anygemm_multiply_host(device.get(), p, o, &host_operands, &error);
  });
  CHECK(made == nullptr);
  CHECK(bytes == 123);
  check_nothing_was_written();
  check_good_arguments_work();
}

TEST_CASE_METHOD(GoodArguments, "A bad operand is named, and nothing is written", "[api][device]") {
  const auto check_call = [&](const auto& call) {
    check_each(kOperandFaults, uploaded.operands, call);
    check_refusal(call(nullptr), "operands is null");
  };
  using Operands = const anygemm_operands*;
  check_call([&](Operands o) { return anygemm_enqueue(device.get(), plan.get(), o, &error); });
  check_call([&](Operands o) { return anygemm_multiply(device.get(), &problem, nullptr, o, &error); });
  device.submit(
      [&](VkCommandBuffer commands) {
        check_call([&](Operands o) { return anygemm_record(plan.get(), commands, o, &error); });
        check_call([&](Operands o) { return anygemm_record_slice(plan.get(), 0, commands, o, &error); });
        check_refusal(anygemm_record(nullptr, commands, &uploaded.operands, &error), "plan is null");
        check_refusal(anygemm_record_slice(plan.get(), 99, commands, &uploaded.operands, &error),
                      "slice is 99");
      },
      0);
  check_each(kHostOperandFaults, host_operands, [&](const anygemm_host_operands* bad) {
    return anygemm_multiply_host(device.get(), &problem, nullptr, bad, &error);
  });
  check_nothing_was_written();
  check_good_arguments_work();
}

TEST_CASE_METHOD(GoodArguments, "A device or context is not made from a bad description", "[api][device]") {
  anygemm_device* opened = nullptr;
  check_each(kDeviceFaults, anygemm_device_options_init(),
             [&](const anygemm_device_options* bad) { return anygemm_open_device(bad, &opened, &error); });
  anygemm_context* context = nullptr;
  check_each(kVulkanFaults, device.vulkan(),
             [&](const anygemm_vulkan* bad) { return anygemm_create_context(bad, &context, &error); });
  CHECK(opened == nullptr);
  CHECK(context == nullptr);
}

TEST_CASE_METHOD(GoodArguments, "Every null is named", "[api][device]") {
  const anygemm_vulkan vulkan = device.vulkan();
  const Requirements requirements(vulkan);
  const Buffer buffer = device.allocate(4);
  anygemm_requirements* no_requirements = nullptr;
  anygemm_plan* no_plan = nullptr;
  anygemm_buffer* no_buffer = nullptr;
  VkDeviceCreateInfo create_info{};
  anygemm_plan_info plan_info = anygemm_plan_info_init();
  uint32_t word = 0;
  const anygemm_recorder recorder = [](void*, VkCommandBuffer) -> anygemm_status { return ANYGEMM_OK; };

  check_refusal(anygemm_create_requirements(nullptr, &no_requirements, &error), "vulkan is null");
  check_refusal(anygemm_create_requirements(&vulkan, nullptr, &error), "requirements is null");
  check_refusal(anygemm_merge_requirements(nullptr, &create_info, &error), "requirements is null");
  check_refusal(anygemm_merge_requirements(requirements.get(), nullptr, &error), "info is null");
  check_refusal(anygemm_create_context(&vulkan, nullptr, &error), "context is null");
  check_refusal(anygemm_create_plan(nullptr, &problem, nullptr, &no_plan, &error), "context is null");
  check_refusal(anygemm_create_plan(device.context(), &problem, nullptr, nullptr, &error), "plan is null");
  check_refusal(anygemm_least_workspace(device.context(), &problem, nullptr, nullptr, &error),
                "bytes is null");
  check_refusal(anygemm_describe_plan(nullptr, &plan_info, &error), "plan is null");
  check_refusal(anygemm_describe_plan(plan.get(), nullptr, &error), "info is null");
  check_refusal(anygemm_describe_slice(plan.get(), 0, nullptr, &error), "info is null");
  check_refusal(anygemm_record(plan.get(), nullptr, &uploaded.operands, &error), "commands is null");
  check_refusal(anygemm_record_slice(plan.get(), 0, nullptr, &uploaded.operands, &error), "commands is null");
  check_refusal(anygemm_list_devices(nullptr, 1, &word, &error), "infos is null");
  check_refusal(anygemm_list_devices(nullptr, 0, nullptr, &error), "count is null");
  check_refusal(anygemm_open_device(nullptr, nullptr, &error), "device is null");
  check_refusal(anygemm_describe_device(device.get(), nullptr, &error), "info is null");
  check_refusal(anygemm_device_vulkan(device.get(), nullptr, &error), "vulkan is null");
  check_refusal(anygemm_multiply_host(nullptr, &problem, nullptr, &host_operands, &error), "device is null");
  check_refusal(anygemm_multiply_host(device.get(), &problem, nullptr, nullptr, &error), "operands is null");
  check_refusal(anygemm_create_buffer(nullptr, 4, &no_buffer, &error), "device is null");
  check_refusal(anygemm_create_buffer(device.get(), 4, nullptr, &error), "buffer is null");
  check_refusal(anygemm_upload(device.get(), nullptr, 0, &word, 4, &error), "buffer is null");
  check_refusal(anygemm_upload(device.get(), buffer.get(), 0, nullptr, 4, &error), "source is null");
  check_refusal(anygemm_download(device.get(), buffer.get(), 0, nullptr, 4, &error), "destination is null");
  check_refusal(anygemm_create_device_plan(nullptr, &problem, nullptr, &no_plan, &error), "device is null");
  check_refusal(anygemm_enqueue(device.get(), nullptr, &uploaded.operands, &error), "plan is null");
  check_refusal(anygemm_wait(nullptr, &error), "device is null");
  check_refusal(anygemm_submit(device.get(), nullptr, nullptr, 0, &error), "record is null");
  check_refusal(anygemm_submit(device.get(), recorder, nullptr, NAN, &error), "estimated_seconds");
  check_nothing_was_written();
}

TEST_CASE_METHOD(GoodArguments, "Transfers stay inside their buffer and their device", "[api][device]") {
  const Buffer buffer = device.allocate(6);
  device.upload(buffer, 0, "abcdef", 6);
  std::string text = "1234567";
  check_refusal(anygemm_upload(device.get(), buffer.get(), 3, text.data(), 4, &error), "buffer");
  check_refusal(anygemm_upload(device.get(), buffer.get(), UINT64_MAX, text.data(), 2, &error), "buffer");
  check_refusal(anygemm_download(device.get(), buffer.get(), 0, text.data(), 7, &error), "buffer");
  check_refusal(anygemm_download(device.get(), buffer.get(), 0, text.data(), UINT64_MAX, &error), "bytes");
  const ApiFixture other;
  check_refusal(anygemm_upload(other.device.get(), buffer.get(), 0, text.data(), 1, &error), "device");
  check_refusal(anygemm_enqueue(other.device.get(), plan.get(), &uploaded.operands, &error), "device");
  CHECK(text == "1234567");
  device.download(buffer, 1, text.data(), 5);
  CHECK(text == "bcdef67");
  CHECK(buffer.span(7).address == 0);
}

TEST_CASE("Functions without a status take null, as does the error argument", "[api]") {
  anygemm_destroy_requirements(nullptr);
  anygemm_destroy_context(nullptr);
  anygemm_destroy_plan(nullptr);
  anygemm_destroy_buffer(nullptr);
  anygemm_close_device(nullptr);
  CHECK(anygemm_wanted_extension(nullptr, 0) == nullptr);
  CHECK(anygemm_wanted_feature(nullptr, 0) == nullptr);
  CHECK(anygemm_context_capabilities(nullptr) == 0);
  CHECK(anygemm_buffer_span(nullptr, 0).address == 0);
  CHECK(anygemm_buffer_handle(nullptr) == VK_NULL_HANDLE);
  CHECK(anygemm_device_context(nullptr) == nullptr);
  CHECK(anygemm_wait(nullptr, nullptr) == ANYGEMM_INVALID_ARGUMENT);
}

TEST_CASE_METHOD(GoodArguments, "A long message is cut between characters, and success clears it",
                 "[api][device]") {
  for (std::string name : {"", "x"}) {
    for (int i = 0; i < 1000; ++i) name += "é";
    anygemm_plan_options options = anygemm_plan_options_init();
    options.forced_kernel = name.c_str();
    CHECK(anygemm_multiply(device.get(), &problem, &options, &uploaded.operands, &error) != ANYGEMM_OK);
    CHECK(std::string(&error.message[0]).ends_with("éé"));
  }
  CHECK(anygemm_wait(device.get(), &error) == ANYGEMM_OK);
  CHECK(error.status == ANYGEMM_OK);
  CHECK(error.message[0] == '\0');
}

}  // namespace
}  // namespace anygemm::test
