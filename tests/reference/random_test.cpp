// Tests the random fills and parallel_for.
#include "host/cpu/reference/random.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <set>
#include <stdexcept>
#include <vector>

#include "host/core/error.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"

namespace anygemm::test {
namespace {

std::vector<double> values_of(host::Type type, const std::vector<std::byte>& bytes) {
  std::vector<double> values(bytes.size() / element_bytes(type));
  load_elements(type, bytes.data(), 1, values.size(), values.data(), 1);
  return values;
}

TEST_CASE("Normal fills have a normal's moments and follow their seed", "[reference]") {
  constexpr size_t kCount = 200001;
  for (const host::TypeInfo& type : host::kTypes) {
    if (!is_float(type.type)) continue;
    std::vector<std::byte> bytes(kCount * type.bytes);
    fill_normal(type.type, bytes, 5);
    std::array<double, 3> moments{};
    for (const double x : values_of(type.type, bytes)) {
      moments[0] += x / kCount;
      moments[1] += x * x / kCount;
      moments[2] += x * x * x * x / kCount;
    }
    CAPTURE(type.name);
    CHECK(std::abs(moments[0]) < 0.01);
    CHECK(std::abs(moments[1] - 1) < 0.02);
    CHECK(std::abs(moments[2] - 3) < 0.1);

    std::vector<std::byte> again(bytes.size());
    fill_normal(type.type, again, 5);
    CHECK((again == bytes));
    fill_normal(type.type, again, 6);
    CHECK((again != bytes));
  }
}

TEST_CASE("Exact fills shrink as K grows", "[reference]") {
  const auto distinct = [](uint64_t k) {
    std::vector<std::byte> bytes(2000);
    fill_exact(host::Type::bf16, bytes, 1, k);
    const std::vector<double> values = values_of(host::Type::bf16, bytes);
    return std::set(values.begin(), values.end());
  };
  CHECK(distinct(1 << 20) == std::set<double>{-4, -3, -2, -1, 1, 2, 3, 4});
  CHECK(distinct((1 << 20) + 1) == std::set<double>{-2, -1, 1, 2});
  CHECK(distinct(host::kMaxExactK) == std::set<double>{-1, 1});
  CHECK_THROWS_AS(distinct(host::kMaxExactK + 1), host::Error);
}

TEST_CASE("Parallel tasks each run once, and their exceptions reach the caller", "[reference]") {
  constexpr uint64_t kHeavy = uint64_t{1} << 30;
  std::vector<int> runs(1000);
  host::parallel_for(10, kHeavy, [&](uint64_t outer) {
    host::parallel_for(100, kHeavy, [&](uint64_t inner) { ++runs.at(outer * 100 + inner); });
  });
  CHECK(std::ranges::count(runs, 1) == 1000);
  CHECK_THROWS_AS(host::parallel_for(1001, kHeavy, [&](uint64_t index) { ++runs.at(index); }),
                  std::out_of_range);
}

}  // namespace
}  // namespace anygemm::test
