// Tests the listing, choosing and opening of devices.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <string>
#include <vector>

#include "host/embedded/calls.h"
#include "host/managed/listing.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

DeviceListing listed(const char* name, DeviceKind kind, const char* unusable = "") {
  return {.facts = {.name = name, .kind = kind}, .unusable = unusable};
}

TEST_CASE("the best usable device is chosen, in whatever order they are listed", "[runtime]") {
  std::vector listings{listed("a software", DeviceKind::software),
                       listed("b integrated", DeviceKind::integrated),
                       listed("c old card", DeviceKind::discrete, "has Vulkan 1.1, and 1.2 is needed"),
                       listed("d new card", DeviceKind::discrete)};
  const auto name_of = [](const DeviceListing& listing) { return listing.facts.name; };
  do {
    CHECK(name_of(listings.at(choose_listed_device(listings, ""))) == "d new card");
    CHECK(name_of(listings.at(choose_listed_device(listings, "integrated"))) == "b integrated");
    check_fails([&] { choose_listed_device(listings, "old"); }, Failure::unsupported,
                "c old card has Vulkan 1.1");

    std::vector without_new = listings;
    std::erase_if(without_new,
                  [&](const DeviceListing& listing) { return name_of(listing) == "d new card"; });
    CHECK(name_of(without_new.at(choose_listed_device(without_new, ""))) == "b integrated");
  } while (std::ranges::next_permutation(listings, {}, name_of).found);
}

TEST_CASE("the listing describes the device that is opened", "[device][runtime]") {
  const DeviceListing listing = list_devices().at(device().listing().index);
  const DeviceFacts& facts = device().facts();
  CHECK(listing.unusable.empty());
  CHECK(!listing.driver_name.empty());
  CHECK(listing.facts.name == facts.name);
  CHECK(listing.facts.matrix_shapes == facts.matrix_shapes);
  CHECK(listing.memory_bytes >= uint64_t{1} << 28);
  CHECK(facts.shared_memory_bytes >= DeviceFacts{}.shared_memory_bytes);
  CHECK(facts.min_subgroup_size <= facts.subgroup_size);
  CHECK(facts.max_subgroup_size >= facts.subgroup_size);
}

TEST_CASE("a device below the baseline is listed with the reason, and not opened", "[device][runtime]") {
  Shim shim;
  std::string reason;
  SECTION("too old") {
    reason = "has Vulkan 1.1";
    ANYGEMM_REPLACE(shim, vkGetPhysicalDeviceProperties,
                    [](auto real, VkPhysicalDevice of, VkPhysicalDeviceProperties* properties) {
                      real(of, properties);
                      properties->apiVersion = VK_API_VERSION_1_1;
                    });
  }
  SECTION("without features") {
    reason = "bufferDeviceAddress";
    ANYGEMM_REPLACE(shim, vkGetPhysicalDeviceFeatures2, [](auto...) {});
  }
  DeviceOptions options = Shim::options();
  const DeviceListing listing = list_devices(options.instance).at(device().listing().index);
  CHECK(listing.facts.name == device().facts().name);
  CHECK(listing.unusable.find(reason) != std::string::npos);
  options.device = "";
  check_fails([&] { const Device opened(options); }, Failure::no_device, reason);
  options.device = std::to_string(listing.index);
  check_fails([&] { const Device opened(options); }, Failure::unsupported, reason);
}

TEST_CASE("compute units are read from a vendor's extension", "[device][runtime]") {
  Shim shim;
  ANYGEMM_REPLACE(shim, vkEnumerateDeviceExtensionProperties,
                  [](auto, VkPhysicalDevice, const char*, uint32_t* count, VkExtensionProperties* items) {
                    *count = 1;
                    if (items != nullptr)
                      *items = {.extensionName = VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME};
                    return VK_SUCCESS;
                  });
  ANYGEMM_REPLACE(shim, vkGetPhysicalDeviceProperties2,
                  [](auto real, VkPhysicalDevice of, VkPhysicalDeviceProperties2* all) {
                    if (static_cast<VkBaseOutStructure*>(all->pNext)->sType !=
                        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD) {
                      return real(of, all);
                    }
                    auto& cores = *static_cast<VkPhysicalDeviceShaderCorePropertiesAMD*>(all->pNext);
                    cores.shaderEngineCount = 4;
                    cores.shaderArraysPerEngineCount = 2;
                    cores.computeUnitsPerShaderArray = 5;
                  });
  CHECK(list_devices(Shim::options().instance).at(0).facts.compute_units == 40);
}

TEST_CASE("a machine without a driver or the layers says so", "[device][runtime]") {
  Shim shim;
  DeviceOptions options{.instance = {.get_instance_proc_addr = Shim::entry_point()}};
  ANYGEMM_REPLACE(shim, vkCreateInstance, [](auto...) { return VK_ERROR_INCOMPATIBLE_DRIVER; });
  check_fails([&] { list_devices(options.instance); }, Failure::no_device, "no Vulkan driver");
  check_fails([&] { const Device opened(options); }, Failure::no_device, "no Vulkan driver");

  ANYGEMM_REPLACE(shim, vkEnumerateInstanceLayerProperties, [](auto, uint32_t* count, auto) {
    *count = 0;
    return VK_SUCCESS;
  });
  options.instance.validation = Validation::required;
  check_fails([&] { const Device opened(options); }, Failure::unsupported, "VK_LAYER_KHRONOS_validation");
}

TEST_CASE("bad device options are refused by name", "[runtime]") {
  const auto check_refused = [](const DeviceOptions& options, const char* name) {
    check_fails([&] { const Device opened(options); }, Failure::invalid_argument, name);
  };
  check_refused({.submission_seconds = 0}, "submission_seconds");
  check_refused({.submission_seconds = NAN}, "submission_seconds");
  check_refused({.timeout_seconds = INFINITY}, "timeout_seconds");
  check_refused({.load_percent = 0}, "load_percent");
  check_refused({.load_percent = 101}, "load_percent");
}

TEST_CASE("a queue without timestamps is timed by the host", "[device][runtime]") {
  Shim shim;
  ANYGEMM_REPLACE(shim, vkGetPhysicalDeviceQueueFamilyProperties,
                  [](auto real, VkPhysicalDevice of, uint32_t* count, VkQueueFamilyProperties* families) {
                    real(of, count, families);
                    for (uint32_t i = 0; families != nullptr && i < *count; ++i)
                      families[i].timestampValidBits = 0;
                  });
  int timestamps = 0;
  ANYGEMM_REPLACE(shim, vkCmdWriteTimestamp, [&](auto...) { ++timestamps; });
  CHECK(Device(Shim::options()).time([](VkCommandBuffer) {}) > 0);
  CHECK(timestamps == 0);
}

TEST_CASE("validation errors are counted and logged", "[device][runtime]") {
  require(Feature::software_driver);
  require(Feature::validation_layers);
  std::vector<std::string> errors;
  DeviceOptions options = device_options();
  options.instance.log = [&](Severity severity, std::string_view message) {
    if (severity == Severity::error) errors.emplace_back(message);
  };
  Device watched(options);
  const DeviceHandles& handles = watched.handles();
  // Harmless to a driver: only the structure's type is wrong.
  const VkFenceCreateInfo mislabelled{.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
  const auto fence = ANYGEMM_CREATE(entry_points(handles.physical_device, handles.device), handles.device,
                                    Fence, mislabelled);
  CHECK(watched.counters().validation_errors == 1);
  REQUIRE(errors.size() == 1);
  CHECK(errors[0].find("vkCreateFence") != std::string::npos);
}

}  // namespace
}  // namespace anygemm::test
