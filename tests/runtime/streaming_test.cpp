// Tests how a GEMM on host memory copies its operands while the device works.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <vector>

#include "host/managed/streaming/copy_pool.h"
#include "host/managed/streaming/host_gemm.h"
#include "host/managed/vulkan/transfers.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

Piece panel_of(const Problem& problem) { return first_panel(problem, largest_piece(problem, {}), {}); }

TEST_CASE("panels are cut where no input would be sent twice", "[runtime][streaming]") {
  Problem square = plain_problem(8192, 8192, 8192);
  CHECK(panel_of(square).m.count == 1024);
  CHECK(panel_of(square).n.count == 8192);
  square.d.layout = Layout::column_major;
  CHECK(panel_of(square).n.count == 1024);
  CHECK(panel_of(plain_problem(1000, 16384, 8192)).n.count == 1024);
  CHECK(panel_of(plain_problem(2048, 2048, 2048)).m.count == 2048);
  CHECK(panel_of(plain_problem(65536, 8, 8192)).m.count == 65536);

  Problem batches = plain_problem(256, 256, 256);
  batches.batch_count = {1024, 1};
  batches.a.batch_stride = batches.d.batch_stride = {65536, 0};
  CHECK(panel_of(batches).batch[0].count == 128);
}

TEST_CASE("a GEMM in panels writes D's elements and no other byte", "[device][runtime][streaming]") {
  Problem problem = plain_problem(100, 90, 70);
  problem.d.leading_dimension = 93;
  problem.beta = 2;
  problem.bias = Bias::per_column;
  MemoryLimits limits;
  SECTION("of rows") {}
  SECTION("of columns") { problem.m = 80; }
  SECTION("of batches") {
    problem.batch_count = {2, 3};
    problem.a.batch_stride = problem.d.batch_stride = problem.c.batch_stride = {10000, 20000};
  }
  SECTION("that memory cuts along k") {
    problem.m = 40;
    problem.k = 700;
    limits.allocation_bytes = 16384;
  }
  const ScopedMemoryLimits scope(limits);
  const Case test_case(problem, {.data = Data::exact, .d_is_c = true});
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  const HostGemmReport report =
      stream_host_gemm(device(), test_case.problem(), test_case.host_operands(output), small_kernel(),
                       {.bytes = 4096, .least_side = 16});
  CHECK(report.pieces > 2);
  check_passed(test_case.verdict(output));
}

TEST_CASE("a deferred download has the bytes of its moment", "[device][runtime][streaming]") {
  const Buffer buffer = device().allocate(4096);
  std::vector<DeferredDownload> downloads;
  for (uint32_t word = 0; word < 3; ++word) {
    device().fill(buffer, 0, buffer.bytes(), word * 0x01010101);
    downloads.push_back(device().begin_download(buffer, buffer.bytes()));
    if (word == 1) downloads.pop_back();
  }
  std::vector<std::byte> seen;
  for (const DeferredDownload& download : downloads)
    download([&](uint64_t, std::span<const std::byte> part) { seen.push_back(part.back()); });
  CHECK((seen == std::vector{std::byte{0}, std::byte{2}}));
}

TEST_CASE("bulk transfers go round their staging memory", "[device][runtime][streaming]") {
  constexpr uint64_t kBytes = 4 * Transfers::kBulkBytes + 5;
  constexpr uint64_t kStep = 4099;
  std::vector<std::byte> data(kBytes);
  for (uint64_t i = 0; i < kBytes; i += kStep) data[i] = static_cast<std::byte>(i / kStep | 1U);
  const Buffer buffer = device().allocate(kBytes + 3);
  device().upload(buffer, 3, data);
  std::vector<std::byte> returned(kBytes);
  device().download(buffer, 3, returned);
  CHECK((returned == data));
}

TEST_CASE("the copy pool covers each copy exactly once", "[runtime][streaming]") {
  CopyPool pool(16);
  for (const uint64_t bytes : {100, 3'000'001, 600'000, 3'000'001}) {
    std::mutex mutex;
    std::vector<std::pair<uint64_t, uint64_t>> shares;
    pool.run(bytes, [&](uint64_t first, uint64_t count) {
      const std::scoped_lock lock(mutex);
      shares.emplace_back(first, count);
    });
    std::ranges::sort(shares);
    uint64_t covered = 0;
    for (const auto& [first, count] : shares) CHECK(std::exchange(covered, covered + count) == first);
    CHECK(covered == bytes);
  }
}

}  // namespace
}  // namespace anygemm::test
