// Tests a managed device's buffers, transfers and memory limits.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <limits>
#include <random>
#include <tuple>
#include <vector>

#include "host/managed/vulkan/transfers.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

std::vector<std::byte> random_bytes(size_t count, uint32_t seed) {
  std::vector<std::byte> bytes(count);
  std::minstd_rand random(seed);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8U);
  return bytes;
}

std::vector<std::byte> contents(const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.bytes());
  device().download(buffer, 0, bytes);
  return bytes;
}

TEST_CASE("transfers of any size and offset move those bytes alone", "[device][runtime]") {
  constexpr uint64_t kStaging = Transfers::kStagingBytes;
  const auto size = GENERATE_COPY(as<uint64_t>{}, 0, 1, 4093, kStaging, 3 * kStaging + 5);
  CAPTURE(size);
  const Buffer buffer = device().allocate(size + 10);
  CHECK(buffer.address() % 16 == 0);
  device().fill(buffer, 0, buffer.bytes(), 0x07070707);
  const std::vector<std::byte> data = random_bytes(size, 1);
  device().upload(buffer, 3, data);

  std::vector<std::byte> expected(size + 10, std::byte{7});
  std::ranges::copy(data, expected.begin() + 3);
  CHECK((contents(buffer) == expected));
  std::vector<std::byte> middle(size);
  device().download(buffer, 3, middle);
  CHECK((middle == data));
}

TEST_CASE("uploads that are not waited for keep their data", "[device][runtime]") {
  // Enough to go round the staging memory twice.
  constexpr size_t kParts = 50;
  constexpr size_t kPartBytes = Transfers::kStagingBytes / 11;
  const std::vector<std::byte> data = random_bytes(kParts * kPartBytes, 2);
  const Buffer buffer = device().allocate(data.size());
  for (size_t offset = 0; offset < data.size(); offset += kPartBytes) {
    device().upload(buffer, offset, std::span(data).subspan(offset, kPartBytes));
  }
  CHECK((contents(buffer) == data));
}

TEST_CASE("a transfer outside its buffer is refused", "[device][runtime]") {
  const Buffer buffer = device().allocate(100);
  const std::vector<std::byte> before = random_bytes(100, 3);
  device().upload(buffer, 0, before);
  std::vector<std::byte> bytes(8);
  constexpr Failure kInvalid = Failure::invalid_argument;
  constexpr uint64_t kHuge = std::numeric_limits<uint64_t>::max() - 3;
  check_fails([&] { device().upload(buffer, 93, bytes); }, kInvalid, "too small");
  check_fails([&] { device().upload(buffer, kHuge, bytes); }, kInvalid, "too small");
  check_fails([&] { device().download(buffer, 101, bytes); }, kInvalid, "too small");
  check_fails([&] { device().fill(buffer, 4, kHuge, 0); }, kInvalid, "too small");
  check_fails([&] { device().fill(buffer, 2, 8, 0); }, kInvalid, "words");
  check_fails([&] { device().fill(buffer, 0, 6, 0); }, kInvalid, "words");
  check_fails([&] { device().upload(Buffer(), 0, bytes); }, kInvalid, "not one of this device's");
  check_fails([&] { std::ignore = buffer.span(101); }, kInvalid, "offset");
  CHECK(contents(buffer) == before);
}

TEST_CASE("allocations obey the limits, and freed memory can be had again", "[device][runtime]") {
  const auto allocate = [](uint64_t bytes) { return [bytes] { std::ignore = device().allocate(bytes); }; };
  check_fails(allocate(std::numeric_limits<uint64_t>::max()), Failure::out_of_memory, "one allocation");

  const ScopedMemoryLimits limits({.allocation_bytes = 4096, .total_bytes = 6000});
  check_fails(allocate(4097), Failure::out_of_memory, "limit of 4096");
  Buffer first = device().allocate(4096);
  check_fails(allocate(4096), Failure::out_of_memory, "memory limit of 6000");
  device().fill(first, 0, 4096, 1);
  first = {};
  CHECK(device().allocate(4096).bytes() == 4096);
  device().wait();
  CHECK(device().counters().allocated_bytes == 0);
}

TEST_CASE("a buffer that is destroyed in use lasts until its work is complete", "[device][runtime]") {
  device().wait();
  const uint64_t before = device().counters().allocated_bytes;
  {
    const Buffer buffer = device().allocate(1024);
    device().fill(buffer, 0, 1024, 1);
  }
  CHECK(device().counters().allocated_bytes == before + 1024);
  device().wait();
  CHECK(device().counters().allocated_bytes == before);
}

TEST_CASE("buffers and compiled plans may outlive their device, and suit no other", "[device][runtime]") {
  auto other = std::make_unique<Device>(device_options());
  const Buffer buffer = other->allocate(64);
  const CompiledPlan compiled = other->prepare(plain_problem(2, 2, 2), small_kernel());
  other->fill(buffer, 0, 64, 1);
  check_fails([&] { device().fill(buffer, 0, 64, 1); }, Failure::invalid_argument,
              "not one of this device's");
  other.reset();
  check_fails([&] { device().enqueue(compiled, Operands{}); }, Failure::invalid_argument, "another device");
}

TEST_CASE("the workspace is reused, and obeys the limit on one allocation", "[device][runtime]") {
  const Case test_case(plain_problem(96, 96, 128), {.data = Data::exact});
  const ResidentCase uploaded(test_case);
  const PlanOptions options = small_kernel("/split4");
  constexpr uint64_t kCap = 32768;
  REQUIRE(device().prepare(test_case.problem(), options).plan().workspace_bytes > kCap);

  const ScopedMemoryLimits limits({.allocation_bytes = kCap});
  const CompiledPlan compiled = device().prepare(test_case.problem(), options);
  device().enqueue(compiled, uploaded.operands());
  const DeviceCounters first = device().counters();
  CHECK(first.workspace_bytes > 0);
  CHECK(first.workspace_bytes <= kCap);
  device().enqueue(compiled, uploaded.operands());
  CHECK(device().counters().allocated_bytes == first.allocated_bytes);

  uploaded.check_output();
}

}  // namespace
}  // namespace anygemm::test
