// A shim reports the faults. The driver below it is a software one, and stays healthy.
#include <catch2/catch_test_macros.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "host/managed/streaming/host_gemm.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

// One small GEMM on host memory.
class Job {
 public:
  void run(Device& on) {
    output_ = case_.bytes(Operand::d);
    multiply_on_host_memory(on, case_.problem(), case_.host_operands(output_), small_kernel("/split2"));
  }
  [[nodiscard]] bool is_right() const { return case_.verdict(output_).passed; }
  [[nodiscard]] bool is_untouched() const { return output_ == case_.bytes(Operand::d); }

 private:
  Case case_{plain_problem(12, 10, 64)};
  std::vector<std::byte> output_;
};

TEST_CASE("work that the driver drops is an error", "[device][runtime]") {
  require(Feature::software_driver);
  Shim shim;
  bool dropping = false;
  SECTION("one workgroup") {
    ANYGEMM_REPLACE(shim, vkCmdDispatch,
                    [&](auto real, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
                      real(commands, std::exchange(dropping, false) ? x - 1 : x, y, z);
                    });
  }
  SECTION("a whole dispatch") {
    ANYGEMM_REPLACE(shim, vkCmdDispatch, [&](auto real, auto... arguments) {
      if (!std::exchange(dropping, false)) real(arguments...);
    });
  }
  SECTION("a whole upload, whose fence is still signalled") {
    ANYGEMM_REPLACE(shim, vkQueueSubmit,
                    [&](auto real, VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
                      return real(queue, std::exchange(dropping, false) ? 0 : count, work, fence);
                    });
  }
  Device faulty(Shim::options());
  Job job;
  for (int warm_up = 0; warm_up < 3; ++warm_up) job.run(faulty);  // Leaves stale marks in every slot.
  REQUIRE(job.is_right());

  dropping = true;
  check_fails([&] { job.run(faulty); }, Failure::device_lost, "did not all run");
  CHECK(job.is_untouched());
  check_fails([&] { faulty.wait(); }, Failure::device_lost, "did not all run");
}

TEST_CASE("after a device is lost, another can be opened", "[device][runtime]") {
  require(Feature::software_driver);
  Shim shim;
  bool lost = false;
  ANYGEMM_REPLACE(shim, vkWaitForFences,
                  [&](auto real, VkDevice on, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t) {
                    const VkResult result = real(on, count, fences, all, UINT64_MAX);
                    return lost ? VK_ERROR_DEVICE_LOST : result;
                  });
  Job job;
  {
    Device faulty(Shim::options());
    lost = true;
    check_fails([&] { job.run(faulty); }, Failure::device_lost, "lost");
    lost = false;
    check_fails([&] { job.run(faulty); }, Failure::device_lost, "lost");
    CHECK(job.is_untouched());
  }
  Device reopened(Shim::options());
  job.run(reopened);
  CHECK(job.is_right());
}

TEST_CASE("a fence that never signals is a time-out, and nothing is freed under it",
          "[device][runtime][sets-aside]") {
  require(Feature::software_driver);
  Shim shim;
  int frees = 0;
  ANYGEMM_REPLACE(shim, vkQueueSubmit, [](auto...) { return VK_SUCCESS; });
  ANYGEMM_REPLACE(shim, vkDestroyBuffer, [&](auto real, auto... arguments) {
    ++frees;
    real(arguments...);
  });
  DeviceOptions options = Shim::options();
  options.timeout_seconds = 0.05;
  options.instance.validation = Validation::off;  // The layers would see that nothing was submitted.
  std::optional<Device> hung(std::in_place, options);
  Buffer buffer = hung->allocate(64);
  hung->fill(buffer, 0, 64, 1);
  check_fails([&] { hung->wait(); }, Failure::timeout, "within 50 ms");
  check_fails([&] { hung->fill(buffer, 0, 64, 1); }, Failure::timeout, "within 50 ms");
  hung.reset();
  buffer = {};
  CHECK(frees == 0);
}

}  // namespace
}  // namespace anygemm::test
