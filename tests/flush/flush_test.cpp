// That the flushing drivers flush, and that lavapipe itself does not.

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include "host/embedded/calls.h"
#include "host/spirv/instructions.h"
#include "host/tools/harness/device_work.h"
#include "host/tools/harness/tool_kernel.h"
#include "tests/flush/rewrite.h"
#include "tests/support/device.h"

namespace anygemm::spirv {
ModuleStore flush_modules();
}

namespace anygemm::test {
namespace {

using Catch::Matchers::ContainsSubstring;

std::vector<uint32_t> module_named(std::string_view name) {
  return spirv::find_module(spirv::flush_modules(), name).unpack();
}

constexpr float kTiny = 0x1p-20F;
constexpr uint32_t kTinyPair = 0x00100010;
constexpr uint32_t kOnes = 0x3c003c00;

// That of operations.comp.
struct Memory {
  uint32_t tiny_pair = kTinyPair;
  uint32_t ones = kOnes;
  float small = 0x1p-10F;
  std::array<float, 17> answers{};
  std::array<uint32_t, 32> tiny_matrix{};
  std::array<uint32_t, 32> matrix_of_ones{};
  std::array<uint32_t, 32> scaled{};
  std::array<float, 64> left_sums{};
  std::array<float, 64> right_sums{};
};

void check_operations(std::string_view module, bool flushes, bool flushes_matrix_operands) {
  Memory memory;
  memory.tiny_matrix.fill(kTinyPair);
  memory.matrix_of_ones.fill(kOnes);
  namespace harness = host::harness;
  const host::Buffer buffer = harness::uploaded(device(), std::as_bytes(std::span(&memory, 1)));
  device().run(device().prepare(harness::tool_kernel<uint64_t>(device(), module, 8, spirv::flush_modules())),
               harness::with_arguments(buffer.address()));
  device().download(buffer, 0, std::as_writable_bytes(std::span(&memory, 1)));

  struct Question {
    const char* name;
    bool may_flush = true;
  };
  const std::vector<Question> questions{{"select and bitcast", false},
                                        {"unpack, low half"},
                                        {"unpack, high half"},
                                        {"pack, low half"},
                                        {"pack, high half"},
                                        {"widen"},
                                        {"narrow"},
                                        {"a product's result"},
                                        {"vector times scalar"},
                                        {"add"},
                                        {"fma"},
                                        {"dot"},
                                        {"min"},
                                        {"the least normal result", false}};
  for (size_t i = 0; i < questions.size(); ++i) {
    INFO(questions[i].name);
    CHECK(memory.answers.at(i) == (flushes && questions[i].may_flush ? 0 : kTiny));
  }
  CHECK(std::ranges::count(memory.scaled, flushes ? 0 : kTinyPair) == std::ssize(memory.scaled));
  const float sum = flushes_matrix_operands ? 0 : 8 * kTiny;
  CHECK(std::ranges::count(memory.left_sums, sum) == std::ssize(memory.left_sums));
  CHECK(std::ranges::count(memory.right_sums, sum) == std::ssize(memory.right_sums));
}

bool offers_to_preserve() {
  const host::PhysicalDevice& physical = device().handles().physical_device;
  const host::EntryPoints<VkInstance> instance(physical.get_instance_proc_addr, physical.instance);
  VkPhysicalDeviceVulkan12Properties core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &core};
  ANYGEMM_FIND(instance, vkGetPhysicalDeviceProperties2)(physical.handle, &all);
  return core.shaderDenormPreserveFloat16 == VK_TRUE;
}

TEST_CASE("a driver flushes the f16 subnormals that its name says, and no others", "[device][subnormals]") {
  require(Feature::software_driver);
  const char* mode = std::getenv("ANYGEMM_FLUSH_F16");
  const bool always = mode != nullptr && std::string_view(mode) == "always";
  if (always) {
    CHECK_FALSE(has(Feature::matrix_f16));
  } else {
    require(Feature::matrix_f16);
  }
  check_operations("operations", mode != nullptr, always);
  const bool by_default = mode != nullptr && !always;
  if (mode != nullptr) CHECK(offers_to_preserve() == by_default);
  if (by_default) check_operations("preserving_operations", false, false);
}

TEST_CASE("the flushing layer refuses what it cannot vouch for", "[flush]") {
  CHECK_THROWS_WITH(
      flush::with_f16_subnormals_flushed(module_named("preserving_operations"), flush::Mode::always),
      ContainsSubstring("DenormPreserve"));

  constexpr uint32_t kDot = 148;
  constexpr uint32_t kOuterProduct = 147;
  std::vector module = module_named("operations");
  for (const spirv::Instruction& instruction : spirv::instructions_of(module)) {
    if (static_cast<uint32_t>(instruction.op()) != kDot) continue;
    module.at(static_cast<size_t>(instruction.words.data() - module.data())) ^= kDot ^ kOuterProduct;
  }
  CHECK_THROWS_WITH(flush::with_f16_subnormals_flushed(module, flush::Mode::by_default),
                    ContainsSubstring("opcode 147"));
}

}  // namespace
}  // namespace anygemm::test
