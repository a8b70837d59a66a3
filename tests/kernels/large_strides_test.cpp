// Strides past 2^31 and 2^32, in bytes and in elements.
#include <array>
#include <catch2/catch_test_macros.hpp>

#include "host/tools/harness/far_apart.h"
#include "tests/kernels/harness.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

TEST_CASE("leading dimensions and batch strides reach past 2^31 and 2^32", "[device][wide]") {
  // The last is past 2^32 elements of f32.
  for (const uint64_t distance : {uint64_t{1} << 31, uint64_t{1} << 32, uint64_t{1} << 34}) {
    const std::array<Buffer, 2> buffers = far_apart_buffers(distance);
    for (const Kernel& kernel : one_of_each_load_path()) {
      for (const Problem& problem : cases::problems_in_halves()) {
        const Case test_case(problem, {.data = Data::exact});
        const Verdict verdict =
            cases::run_far_apart(device(), test_case, buffers, forcing(kernel)).verdict(test_case);
        CAPTURE(distance, verdict.message);
        CHECK(verdict.passed);
      }
    }
  }
}

}  // namespace
}  // namespace anygemm::test
