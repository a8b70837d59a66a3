// That the validation layer is watching: without it, the other tests of this folder would pass unchecked.

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <utility>

#include "host/tools/harness/tool_kernel.h"
#include "tests/bounds/exact_buffer.h"
#include "tests/support/device.h"

namespace anygemm::spirv {
ModuleStore stray_modules();
}

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

// A module of stray.comp, on a device whose validation errors do not fail the test.
class Copier {
 public:
  explicit Copier(std::string_view module)
      : compiled_(
            device_.prepare(harness::tool_kernel<Addresses>(device_, module, 8, spirv::stray_modules()))) {}

  Device& device() { return device_; }

  std::string errors_of_copy(uint64_t from, uint64_t to) {
    device_.run(compiled_, harness::with_arguments(Addresses{from, to}));
    return std::exchange(errors_, {});
  }

 private:
  using Addresses = std::array<uint64_t, 2>;

  std::string errors_;
  Device device_{options_collecting_errors(errors_)};
  CompiledPlan compiled_;
};

TEST_CASE("a shader that strays by one word, or reads address 0, is caught", "[.bounds]") {
  require(Feature::software_driver);
  Copier copier("stray_word");
  const ExactBuffer buffer(copier.device(), 160);
  const uint64_t first = buffer.span().address;
  const uint64_t last = first + 128;
  const auto is_caught = ContainsSubstring("Out of bounds");

  CHECK(copier.errors_of_copy(first, last).empty());
  // These stay within memory of ours. Address 0 is tried only once the layer is known to step in.
  REQUIRE_THAT(copier.errors_of_copy(last + 4, first), is_caught);
  CHECK_THAT(copier.errors_of_copy(first - 4, last), is_caught);
  CHECK_THAT(copier.errors_of_copy(first, last + 4), is_caught);
  CHECK_THAT(copier.errors_of_copy(0, first), is_caught);
}

// .ci/bounds expects this to fail, by a segmentation fault.
TEST_CASE("a cooperative matrix strays by one row", "[.stray-fragment]") {
  require(Feature::software_driver);
  require(Feature::matrix_f16);
  Copier copier("stray_fragment");
  ExactBuffer buffer(copier.device(), 256);
  buffer.protect_next_page();
  const uint64_t first = buffer.span().address;
  REQUIRE(copier.errors_of_copy(first + 128, first).empty());
  INFO("the stray load");
  CHECK(copier.errors_of_copy(first + 128 + 16, first).empty());
}

}  // namespace
}  // namespace anygemm::test
