#include "host/tools/soak/sensors.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <string>

#ifdef _WIN32
#include <windows.h>
// It needs the header above.
#include <psapi.h>
#endif

#include "host/embedded/adapter.h"
#include "host/embedded/calls.h"

namespace anygemm::host::soak {
namespace {

PciIdentity pci_identity_of(const Device& device) {
  PciIdentity identity{.address = {},
                       .vendor_id = device.facts().vendor_id,
                       .device_id = device.facts().device_id,
                       .is_integrated = device.facts().kind == DeviceKind::integrated};
  const Adapter adapter(device.handles().physical_device);
  if (!adapter.offers(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) return identity;
  const auto bus = adapter.query<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
  std::array<char, 40> address{};
  std::snprintf(address.data(), address.size(), "%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus, bus.pciDevice,
                bus.pciFunction);
  identity.address = address.data();
  return identity;
}

std::optional<uint64_t> resident_bytes() {
#ifdef _WIN32
  PROCESS_MEMORY_COUNTERS counters{};
  if (K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters))
    return counters.WorkingSetSize;
#else
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (uint64_t kibibytes = 0; word == "VmRSS:" && status >> kibibytes) return kibibytes * 1024;
  }
#endif
  return std::nullopt;
}

VkPhysicalDeviceIDProperties ids_of(const PhysicalDevice& device) {
  return Adapter(device).query<VkPhysicalDeviceIDProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
}

std::optional<DeviceLuid> luid_of(const PhysicalDevice& device) {
  const VkPhysicalDeviceIDProperties ids = ids_of(device);
  return ids.deviceLUIDValid != VK_FALSE ? std::optional(std::to_array(ids.deviceLUID)) : std::nullopt;
}

DeviceUuid uuid_of(const PhysicalDevice& device) {
  const VkPhysicalDeviceIDProperties ids = ids_of(device);
  DeviceUuid uuid{};
  std::ranges::copy(ids.deviceUUID, uuid.begin());
  return uuid;
}

}  // namespace

Sensors::Sensors(const Device& device, const std::filesystem::path& hwmon_root)
    : device_(device),
      nvml_(uuid_of(device.handles().physical_device)),
      d3dkmt_(luid_of(device.handles().physical_device)),
      sysfs_(hwmon_root, pci_identity_of(device)) {
  const PhysicalDevice& physical = device.handles().physical_device;
  // Where the device shares the computer's memory, drivers count what every process uses.
  if (device.facts().kind == DeviceKind::discrete &&
      Adapter(physical).offers(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) {
    query_memory_ = ANYGEMM_FIND(entry_points(physical), vkGetPhysicalDeviceMemoryProperties2);
  }
}

SensorSource Sensors::source() const {
  if (nvml_.found()) return {.name = "NVML"};
  return d3dkmt_.found() ? SensorSource{.name = "D3DKMT"} : sysfs_.source();
}

SoakDevice Sensors::describe() const {
  const SensorSource sensors = source();
  const DeviceListing& listing = device_.listing();
  return {.name = listing.facts.name,
          .driver = listing.driver_name + " " + listing.facts.driver_info,
          .uuid = uuid_text(uuid_of(device_.handles().physical_device)),
          .index = listing.index,
          .memory_bytes = listing.memory_bytes,
          .sensors = sensors.name,
          .is_software = listing.facts.kind == DeviceKind::software,
          .power_of = sensors.power_of,
          .temperature_of = sensors.temperature_of};
}

// The driver's own count includes what it has allocated behind the library's back.
uint64_t Sensors::device_bytes() const {
  if (query_memory_ == nullptr) return device_.counters().allocated_bytes;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           .pNext = &budget};
  query_memory_(device_.handles().physical_device.handle, &memory);
  uint64_t bytes = 0;
  for (uint32_t heap = 0; heap < memory.memoryProperties.memoryHeapCount; ++heap) {
    if ((memory.memoryProperties.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      bytes += budget.heapUsage[heap];
  }
  return bytes;
}

Sample Sensors::read(double seconds) {
  return {.seconds = seconds,
          .reading = nvml_.found() ? nvml_.read() : (d3dkmt_.found() ? d3dkmt_.read() : sysfs_.read(seconds)),
          .host_bytes = resident_bytes(),
          .device_bytes = device_bytes()};
}

}  // namespace anygemm::host::soak
