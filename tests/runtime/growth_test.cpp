// Memory that grows with the number of calls. The heap is read from the C library, so this needs glibc.
#include <malloc.h>

#include <catch2/catch_test_macros.hpp>
#include <vector>

#include "host/managed/streaming/host_gemm.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// The validation layers keep records of their own.
DeviceOptions unvalidated() {
  DeviceOptions options = device_options();
  options.instance.validation = Validation::off;
  options.self_test = true;
  return options;
}

TEST_CASE("100,000 small calls leave memory flat", "[device][runtime][heap][wide]") {
  Device opened(unvalidated());
  const Case test_case(plain_problem(4, 4, 4));
  const ResidentCase uploaded(test_case, opened);
  const PlanOptions options = tiny_kernel();
  const CompiledPlan compiled = opened.prepare(test_case.problem(), options);
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  const auto make_calls = [&](int count) {
    for (int call = 0; call < count; ++call) {
      if (call % 20 == 0) {
        multiply_on_host_memory(opened, test_case.problem(), test_case.host_operands(output), options);
      } else {
        opened.enqueue(compiled, uploaded.operands());
      }
    }
    opened.wait();
  };
  make_calls(2000);
  const int64_t heap = heap_bytes();
  const uint64_t allocated = opened.counters().allocated_bytes;
  make_calls(100000);
  // The least that a host call could leak, 32 bytes, would come to 160 kB.
  CHECK(heap_bytes() - heap < 128 * 1024);
  CHECK(opened.counters().allocated_bytes == allocated);
  CHECK(test_case.verdict(output).passed);
  uploaded.check_output();
}

TEST_CASE("opening and closing a device leaves memory flat", "[device][runtime][heap]") {
  // On a GPU the heap would mostly show what its driver keeps.
  require(Feature::software_driver);
  const auto cycle = [] {
    Device opened(unvalidated());
    const Buffer buffer = opened.allocate(4096);
    opened.upload(buffer, 0, std::vector<std::byte>(4096));
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) cycle();
  const int64_t heap = heap_bytes();
  for (int i = 0; i < 100; ++i) cycle();
  CHECK(heap_bytes() - heap < 1024 * 1024);
}

}  // namespace
}  // namespace anygemm::test
