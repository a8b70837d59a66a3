// An engine's side of creating a device. The validation layers judge each merged VkDeviceCreateInfo.
#include "host/embedded/requirements.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <span>
#include <string_view>
#include <tuple>

#include "host/embedded/calls.h"
#include "host/embedded/context.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

class Engine {
 public:
  Engine() = default;
  ~Engine() {
    if (device_ != VK_NULL_HANDLE) destroy_(device_, nullptr);
  }
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  Context create_device() {
    const auto instance = entry_points(physical_device);
    destroy_ = ANYGEMM_FIND(instance, vkDestroyDevice);
    REQUIRE(ANYGEMM_FIND(instance, vkCreateDevice)(physical_device.handle, &info, nullptr, &device_) ==
            VK_SUCCESS);
    return Context({.physical_device = physical_device, .device = device_, .create_info = &info});
  }

  PhysicalDevice physical_device = device().handles().physical_device;
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = device().handles().create_info->pQueueCreateInfos};

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  PFN_vkDestroyDevice destroy_ = nullptr;
};

auto count_of(std::span<const char* const> names, std::string_view name) {
  return std::count(names.begin(), names.end(), name);
}

void check_has_everything(const DeviceFacts& facts) {
  const DeviceFacts& best = device().listing().facts;
  CHECK(facts.float64 == best.float64);
  CHECK(facts.full_subgroups == best.full_subgroups);
  CHECK(facts.choose_subgroup_size == best.choose_subgroup_size);
  CHECK(facts.int8_dot_product == best.int8_dot_product);
  CHECK(facts.matrix_shapes == best.matrix_shapes);
  CHECK(facts.flexible_matrix_shapes == best.flexible_matrix_shapes);
}

TEST_CASE("the requirements name what the device offers", "[device][runtime]") {
  const Requirements requirements(device().handles().physical_device);
  CHECK(count_of(requirements.features(), "bufferDeviceAddress") == 1);
  CHECK(count_of(requirements.features(), "shaderFloat64") == (has(Feature::float64) ? 1 : 0));
  CHECK(count_of(requirements.features(), "pipelineExecutableInfo") == 0);
  if (has(Feature::matrix_f16)) CHECK(count_of(requirements.extensions(), "VK_KHR_cooperative_matrix") == 1);
  check_has_everything(requirements.facts());
}

TEST_CASE("the requirements merge into an engine's create info", "[device][runtime]") {
  Engine engine;
  Requirements requirements(engine.physical_device);

  SECTION("that is bare") {
    requirements.merge_into(engine.info);
    check_has_everything(engine.create_device().facts());
  }
  SECTION("with constant pEnabledFeatures") {
    static constexpr VkPhysicalDeviceFeatures kOwn{.robustBufferAccess = VK_TRUE};
    engine.info.pEnabledFeatures = &kOwn;
    requirements.merge_into(engine.info);
    CHECK(engine.info.pEnabledFeatures->robustBufferAccess == VK_TRUE);
    check_has_everything(engine.create_device().facts());
  }
  SECTION("with the combined structures of each version") {
    VkPhysicalDeviceVulkan13Features v13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    VkPhysicalDeviceVulkan12Features v12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                         .timelineSemaphore = VK_TRUE};
    if (device().listing().api_version >= VK_API_VERSION_1_3) v12.pNext = &v13;
    VkPhysicalDeviceVulkan11Features v11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                         .pNext = &v12};
    VkPhysicalDeviceFeatures2 v10{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &v11};
    engine.info.pNext = &v10;
    requirements.merge_into(engine.info);
    CHECK(v12.bufferDeviceAddress == VK_TRUE);
    CHECK(v12.timelineSemaphore == VK_TRUE);
    CHECK((v10.features.shaderFloat64 == VK_TRUE) == has(Feature::float64));
    check_has_everything(engine.create_device().facts());
  }
  SECTION("that has them already") {
    requirements.merge_into(engine.info);
    const void* chain = engine.info.pNext;
    requirements.merge_into(engine.info);
    CHECK(engine.info.pNext == chain);
    CHECK(engine.info.enabledExtensionCount == requirements.extensions().size());
    check_has_everything(engine.create_device().facts());
  }
  SECTION("keeping its extensions") {
    const char* own = VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME;
    engine.info.enabledExtensionCount = 1;
    engine.info.ppEnabledExtensionNames = &own;
    requirements.merge_into(engine.info);
    CHECK(count_of({engine.info.ppEnabledExtensionNames, engine.info.enabledExtensionCount}, own) == 1);
    CHECK(engine.info.enabledExtensionCount == requirements.extensions().size() + 1);
  }
}

TEST_CASE("under Vulkan 1.2, what 1.3 made core is asked for as an extension", "[device][runtime]") {
  Engine engine;
  engine.physical_device.instance_api_version = VK_API_VERSION_1_2;
  Requirements requirements(engine.physical_device);
  CHECK(count_of(requirements.extensions(), VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME) ==
        count_of(requirements.features(), "subgroupSizeControl"));
  requirements.merge_into(engine.info);
  CHECK(engine.create_device().facts().full_subgroups == requirements.facts().full_subgroups);
}

TEST_CASE("a context counts only on what the engine enabled", "[device][runtime]") {
  Engine engine;
  VkPhysicalDeviceVulkan12Features features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  engine.info.pNext = &features;
  SECTION("the baseline") {
    features.bufferDeviceAddress = VK_TRUE;
    const Context context = engine.create_device();
    CHECK(!context.facts().full_subgroups);
    CHECK(context.facts().matrix_shapes.empty());
    Problem problem = plain_problem(8, 8, 8);
    problem.a.type = problem.b.type = problem.d.type = Type::bf16;
    CHECK(!context.prepare(problem).plan().dispatches.empty());
    problem.a.type = problem.b.type = problem.d.type = Type::f64;
    check_fails([&] { std::ignore = context.prepare(problem); }, Failure::unsupported, "shaderFloat64");
  }
  SECTION("less than the baseline") {
    check_fails([&] { engine.create_device(); }, Failure::unsupported, "bufferDeviceAddress");
  }
}

TEST_CASE("bad handles and old instances are refused by name", "[device][runtime]") {
  const DeviceHandles& handles = device().handles();
  const auto check_refused = [&](auto spoil, Failure failure, std::string_view message) {
    ContextInfo info{.physical_device = handles.physical_device,
                     .device = handles.device,
                     .create_info = handles.create_info};
    spoil(info);
    check_fails([&] { const Context context(info); }, failure, message);
  };
  constexpr Failure kInvalid = Failure::invalid_argument;
  check_refused([](ContextInfo& x) { x.physical_device.get_instance_proc_addr = nullptr; }, kInvalid,
                "get_instance_proc_addr");
  check_refused([](ContextInfo& x) { x.physical_device.instance = VK_NULL_HANDLE; }, kInvalid,
                "instance is null");
  check_refused([](ContextInfo& x) { x.physical_device.handle = VK_NULL_HANDLE; }, kInvalid,
                "physical_device");
  check_refused([](ContextInfo& x) { x.device = VK_NULL_HANDLE; }, kInvalid, "device is null");
  check_refused([](ContextInfo& x) { x.create_info = nullptr; }, kInvalid, "device_create_info");
  check_refused([](ContextInfo& x) { x.physical_device.instance_api_version = VK_API_VERSION_1_1; },
                Failure::unsupported, "instance of Vulkan 1.1");
}

}  // namespace
}  // namespace anygemm::test
