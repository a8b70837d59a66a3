#include "host/managed/listing.h"

#include <algorithm>

#include "host/core/error.h"
#include "host/device/choice.h"
#include "host/embedded/adapter.h"
#include "host/embedded/calls.h"
#include "host/embedded/device_features.h"
#include "host/embedded/query_facts.h"
#include "host/managed/vulkan/fork.h"
#include "host/managed/vulkan/heaps.h"
#include "host/managed/vulkan/instance.h"
#include "host/managed/vulkan/logical_device.h"

namespace anygemm::host {
namespace {

DeviceListing describe_device(uint32_t index, const PhysicalDevice& device) {
  const Adapter adapter(device);
  DeviceListing listing{.index = index,
                        .unusable = baseline_shortfall(adapter),
                        .api_version = adapter.properties().apiVersion};
  if (listing.unusable.empty() && !choose_queue_family(device)) listing.unusable = "has no compute queue";
  listing.facts = query_facts(adapter, listing.unusable.empty() ? offered_features(adapter) : FeatureSet{});
  listing.memory_bytes = heaps_of(device, listing.facts.kind).operand_bytes();
  if (adapter.api_version() >= VK_API_VERSION_1_2) {
    const auto driver =
        adapter.query<VkPhysicalDeviceDriverProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    listing.driver_name = static_cast<const char*>(driver.driverName);
  }
  return listing;
}

}  // namespace

std::vector<DeviceListing> describe_devices(const std::vector<PhysicalDevice>& devices) {
  std::vector<DeviceListing> listings;
  listings.reserve(devices.size());
  for (uint32_t index = 0; index < devices.size(); ++index) {
    listings.push_back(describe_device(index, devices[index]));
  }
  return listings;
}

std::vector<DeviceListing> list_devices(const InstanceOptions& options) {
  const DriverLoading loading;
  const Instance instance(options);
  return describe_devices(instance.physical_devices());
}

size_t choose_listed_device(const std::vector<DeviceListing>& listings, std::string_view selector) {
  // A device that is asked for by name or index is refused with its reason, rather than not found.
  const bool any_usable =
      std::ranges::any_of(listings, [](const DeviceListing& listing) { return listing.unusable.empty(); });
  std::vector<DeviceFacts> candidates;
  std::vector<size_t> positions;
  for (size_t position = 0; position < listings.size(); ++position) {
    if (selector.empty() && any_usable && !listings[position].unusable.empty()) continue;
    candidates.push_back(listings[position].facts);
    positions.push_back(position);
  }
  const size_t position = positions.at(choose_device(candidates, selector));
  const DeviceListing& chosen = listings[position];
  if (!chosen.unusable.empty()) {
    throw Error(selector.empty() ? Failure::no_device : Failure::unsupported,
                chosen.facts.name + " " + chosen.unusable);
  }
  return position;
}

}  // namespace anygemm::host
