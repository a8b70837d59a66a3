// Tests the C API's managed layer: devices, buffers and submissions.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>

#include "tests/api/fixture.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

TEST_CASE("The library's version is the header's, and statuses have names", "[api]") {
  using std::to_string;
  CHECK(anygemm_version() == to_string(ANYGEMM_VERSION_MAJOR) + "." + to_string(ANYGEMM_VERSION_MINOR) + "." +
                                 to_string(ANYGEMM_VERSION_PATCH));
  CHECK(anygemm_status_name(ANYGEMM_DEVICE_LOST) == std::string("device lost"));
  CHECK(anygemm_status_name(ANYGEMM_INTERNAL_ERROR) == std::string("internal error"));
  CHECK(anygemm_status_name(-1) == std::string("unknown status"));
}

TEST_CASE_METHOD(ApiFixture, "The open device is among the listed ones", "[api][device]") {
  const anygemm_device_info opened = device.info();
  const anygemm_device_info listed = list_devices().at(opened.index);
  CHECK(std::string(&listed.name[0]) == test::device().facts().name);
  CHECK(std::string(&opened.name[0]) == test::device().facts().name);
  CHECK(listed.unusable[0] == '\0');
  CHECK((listed.kind == ANYGEMM_DEVICE_SOFTWARE) == on_software_driver());
  CHECK(((listed.capabilities & ANYGEMM_HAS_F64) != 0) == has(Feature::float64));
  CHECK(((listed.capabilities & ANYGEMM_HAS_F16_MATRIX_UNITS) != 0) == has(Feature::matrix_f16));
  CHECK(anygemm_context_capabilities(device.context()) == listed.capabilities);
}

TEST_CASE_METHOD(ApiFixture, "Random problems come out right on host memory and on buffers",
                 "[api][device][wide]") {
  const auto check_random = [&](uint64_t seed, const ProblemLimits& limits) {
    const Case test_case(random_problem(seed, limits), random_case_options(seed));
    check_on_host_memory(test_case);
    const CaseInBuffers uploaded(device, test_case);
    device.multiply(public_problem(test_case.problem()), uploaded.operands);
    uploaded.check_result(test_case);
  };
  for (uint64_t seed = 1; seed <= 12; ++seed)
    check_random(seed, {.max_dimension = 48, .f64 = has(Feature::float64)});
  for (const uint64_t seed : {2, 3, 4, 6})
    check_random(
        seed, {.max_dimension = 48, .quantized = seed % 3 != 0, .int8 = seed % 3 == 0, .routed = seed > 3});
}

TEST_CASE_METHOD(ApiFixture, "A device's plan runs again on new data", "[api][device]") {
  const Case first(plain_problem(33, 17, 40), {.seed = 1});
  const Case second(first.problem(), {.seed = 2});
  const Plan plan = device.plan(public_problem(first.problem()));
  CaseInBuffers uploaded(device, first);
  device.enqueue(plan, uploaded.operands);
  device.wait();
  uploaded.check_result(first);
  uploaded.upload(second);
  device.enqueue(plan, uploaded.operands);
  uploaded.check_result(second);
}

TEST_CASE("Host matrices beyond the buffer limit are multiplied in pieces", "[api][device]") {
  anygemm_device_options options = anygemm_device_options_init();
  options.max_buffer_bytes = 1 << 16;
  ApiFixture small(options);
  CHECK(small.device.info().max_buffer_bytes == options.max_buffer_bytes);

  anygemm_buffer* buffer = nullptr;
  small.check_refusal(anygemm_create_buffer(small.device.get(), 1 << 17, &buffer, &small.error), "131072",
                      ANYGEMM_OUT_OF_MEMORY);
  CHECK(buffer == nullptr);

  small.check_on_host_memory(Case(plain_problem(300, 20, 100)));
}

TEST_CASE_METHOD(ApiFixture, "A caller's commands run in order with transfers", "[api][device]") {
  const anygemm_vulkan vulkan = device.vulkan();
  const auto fill = reinterpret_cast<PFN_vkCmdFillBuffer>(
      vulkan.get_instance_proc_addr(vulkan.instance, "vkCmdFillBuffer"));
  const Buffer buffer = device.allocate(12);
  std::array<uint32_t, 3> words{1, 2, 3};
  device.upload(buffer, 0, words.data(), sizeof words);
  device.submit([&](VkCommandBuffer commands) { fill(commands, buffer.handle(), 4, 4, 7); }, 1e-6);

  const auto failing = [&](VkCommandBuffer commands) {
    fill(commands, buffer.handle(), 0, 4, 9);
    throw std::domain_error("the engine gave up");
  };
  CHECK_THROWS_AS(device.submit(failing, 0), std::domain_error);
  const anygemm_recorder timing_out = [](void*, VkCommandBuffer) -> anygemm_status {
    return ANYGEMM_TIMEOUT;
  };
  check_refusal(anygemm_submit(device.get(), timing_out, nullptr, 0, &error), "callback", ANYGEMM_TIMEOUT);
  const anygemm_recorder throwing = [](void*, VkCommandBuffer) -> anygemm_status {
    throw std::domain_error("thrown through C");
  };
  check_refusal(anygemm_submit(device.get(), throwing, nullptr, 0, &error), "thrown through C",
                ANYGEMM_INTERNAL_ERROR);

  device.download(buffer, 0, words.data(), sizeof words);
  CHECK(words == std::array<uint32_t, 3>{1, 7, 3});
}

TEST_CASE("Buffers and plans may outlive their device", "[api][device]") {
  ApiFixture fixture;
  const Buffer buffer = fixture.device.allocate(64);
  const Plan plan = fixture.device.plan(anygemm_problem_init(ANYGEMM_F32, 4, 5, 6));
  { const Device closing = std::move(fixture.device); }
  CHECK(plan.info().d_bytes == 80);
  CHECK(buffer.span(60).bytes == 4);
}

TEST_CASE("A damaged pipeline cache is reported to the log", "[api][device]") {
  const ScratchFolder folder;
  const std::string folder_name = folder.path().string();
  std::string warnings;
  anygemm_device_options options = anygemm_device_options_init();
  options.cache_directory = folder_name.c_str();
  options.log_user = &warnings;
  options.log = [](void* user, uint32_t severity, const char* message) {
    if (severity == ANYGEMM_LOG_WARNING) *static_cast<std::string*>(user) += message;
  };
  std::ignore = ApiFixture(options).device.plan(anygemm_problem_init(ANYGEMM_F32, 4, 5, 6));
  warnings.clear();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
    if (entry.is_regular_file()) std::ofstream(entry.path()) << "damaged";
  }
  std::ignore = ApiFixture(options);
  CAPTURE(warnings);
  CHECK(warnings.find(folder_name) != std::string::npos);
}

TEST_CASE("Transfers on several threads move every byte to its place", "[api][device]") {
  anygemm_device_options options = anygemm_device_options_init();
  options.copy_threads = 4;
  ApiFixture fixture(options);
  // More than one part of staging memory, and no whole number of the threads' shares.
  std::vector<uint32_t> words(5'000'003);
  std::iota(words.begin(), words.end(), 1);
  const uint64_t bytes = words.size() * sizeof words[0];
  const Buffer buffer = fixture.device.allocate(bytes + 3);
  fixture.device.upload(buffer, 3, words.data(), bytes);
  std::vector<uint32_t> returned(words.size() - 1);
  fixture.device.download(buffer, 7, returned.data(), bytes - sizeof words[0]);
  CHECK(std::equal(returned.begin(), returned.end(), words.begin() + 1));
}

}  // namespace
}  // namespace anygemm::test
