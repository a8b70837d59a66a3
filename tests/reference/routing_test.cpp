// Tests the reference and the check with expert routing.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <set>
#include <vector>

#include "host/cpu/reference/screen.h"
#include "tests/reference/result.h"

namespace anygemm::test {
namespace {

using host::Problem;

Problem routed(uint64_t m, uint64_t slots) {
  constexpr uint64_t kLength = 32;
  return {.m = m,
          .n = 1,
          .k = kLength,
          .batch_count = {slots, 1},
          .a = {.type = host::Type::w4, .batch_stride = {m * kLength, 0}},
          .b = {.batch_stride = {kLength, 0}},
          .d = {.batch_stride = {m, 0}},
          .routing = {.experts = 3, .id_stride = {2, 0}}};
}

TEST_CASE("Slots of one expert and one row of B agree, and stray ids give zero sums", "[reference]") {
  constexpr std::array kIds{2, 1, 2, 0, 3, -1, 0};
  Problem problem = routed(1, kIds.size());
  problem.routing.b_period = 2;
  Case test_case(problem);
  test_case.set_ids([&](uint64_t slot, uint64_t) { return kIds.at(slot); });
  const Result result(test_case);
  const auto at = [&](uint64_t slot) { return result.get(0, 0, slot); };
  CHECK(at(0) == at(2));
  CHECK(at(4) == 0);
  CHECK(at(5) == 0);
  CHECK(std::set{at(0), at(1), at(3), at(4), at(6)}.size() == 5);
}

TEST_CASE("Batches that share a checksum are each covered by it", "[reference]") {
  const Problem problem = routed(130, 700);
  Result result{Case(problem, {.stray_ids = true})};
  REQUIRE(suspect_tiles(problem, result.operands(), {}).empty());
  for (uint64_t slot = 0; slot < 700; slot += 29) {
    const double right = result.get(129, 0, slot);
    result.set(129, 0, right + 0.01, slot);
    const std::vector<uint64_t> suspects = suspect_tiles(problem, result.operands(), {});
    CHECK(std::ranges::count(suspects, 2 * slot + 1) == 1);
    CHECK(suspects.size() <= 128);
    result.set(129, 0, right, slot);
  }
}

TEST_CASE("Drawn ids name experts, and repeat within a token only on request", "[reference]") {
  const auto fewest_in_a_token = [](bool distinct) {
    std::vector<int32_t> ids(400);
    host::fill_ids(std::as_writable_bytes(std::span(ids)),
                   {.experts = 5, .per_token = 4, .distinct = distinct}, 1);
    CHECK(std::set(ids.begin(), ids.end()) == std::set{0, 1, 2, 3, 4});
    size_t fewest = 4;
    for (auto token = ids.begin(); token != ids.end(); token += 4) {
      fewest = std::min(fewest, std::set(token, token + 4).size());
    }
    return fewest;
  };
  CHECK(fewest_in_a_token(true) == 4);
  CHECK(fewest_in_a_token(false) < 4);
}

}  // namespace
}  // namespace anygemm::test
