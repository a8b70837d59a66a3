// That the validation layer is watching: without it, the other tests of this folder would pass unchecked.

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <span>
#include <string>
#include <utility>

#include "host/spirv/module_store.h"
#include "host/tools/harness/tool_pipeline.h"
#include "tests/bounds/exact_buffer.h"
#include "tests/support/device.h"

namespace anygemm::spirv {
ModuleStore stray_modules();
}

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

std::vector<uint32_t> module_named(std::string_view name) {
  return spirv::find_module(spirv::stray_modules(), name).unpack();
}

// A module of stray.comp, on a device whose validation errors do not fail the test.
class Copier {
 public:
  explicit Copier(std::span<const uint32_t> module) : pipeline_(device_, module, 2 * sizeof(uint64_t)) {}

  Device& device() { return device_; }

  std::string errors_of_copy(uint64_t from, uint64_t to) {
    const std::array addresses{from, to};
    device_.submit([&](VkCommandBuffer commands) { pipeline_.record(commands, addresses.data(), 1); }, 0);
    device_.wait();
    return std::exchange(errors_, {});
  }

 private:
  DeviceOptions options() {
    DeviceOptions options = device_options();
    options.instance.log = [this](Severity severity, std::string_view message) {
      if (severity == Severity::error) errors_ += message;
    };
    return options;
  }

  std::string errors_;
  Device device_{options()};
  stress::ToolPipeline pipeline_;
};

TEST_CASE("a shader that strays by one word, or reads address 0, is caught", "[.bounds]") {
  require(Feature::software_driver);
  Copier copier(module_named("stray_word"));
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
  Copier copier(module_named("stray_fragment"));
  ExactBuffer buffer(copier.device(), 256);
  buffer.protect_next_page();
  const uint64_t first = buffer.span().address;
  REQUIRE(copier.errors_of_copy(first + 128, first).empty());
  INFO("the stray load");
  CHECK(copier.errors_of_copy(first + 128 + 16, first).empty());
}

}  // namespace
}  // namespace anygemm::test
