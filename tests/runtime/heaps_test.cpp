// Gives the tests' driver the memory layouts of GPUs that are not present, scaled down from GiB to MiB.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <map>
#include <vector>

#include "host/core/error.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr uint64_t kUnit = uint64_t{1} << 20U;
constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryHeapFlags kLocalHeap = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;

struct MemoryLayout {
  const char* name;
  VkPhysicalDeviceType kind;
  std::vector<VkMemoryHeap> heaps;
  std::vector<VkMemoryType> types;
};

// The first is what RADV reports for Strix Point. The others follow public reports.
const MemoryLayout kRadv{"RADV, integrated",
                         VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                         {{32 * kUnit, 0}, {64 * kUnit, kLocalHeap}},
                         {{kLocal, 1}, {kMappable, 0}, {kLocal | kMappable, 1}, {kCached, 0}}};
const MemoryLayout kCarveOut{"AMD on Windows, with a small carve-out",
                             VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                             {{16 * kUnit, kLocalHeap}, {64 * kUnit, 0}, {16 * kUnit, kLocalHeap}},
                             {{kLocal, 0}, {kMappable, 1}, {kLocal | kMappable, 2}, {kCached, 1}}};
const MemoryLayout kOneHeap{"Apple or Intel",
                            VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                            {{96 * kUnit, kLocalHeap}},
                            {{kLocal, 0}, {kLocal | kCached, 0}}};
const MemoryLayout kDiscrete{"a discrete GPU",
                             VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                             {{32 * kUnit, kLocalHeap}, {64 * kUnit, 0}},
                             {{kLocal, 0}, {kMappable, 1}, {kCached, 1}}};

// All of the layout's types are really the driver's first, which a software driver can map.
class PretendedMemory {
 public:
  explicit PretendedMemory(const MemoryLayout& layout) {
    VkPhysicalDeviceMemoryProperties memory{.memoryTypeCount = static_cast<uint32_t>(layout.types.size()),
                                            .memoryHeapCount = static_cast<uint32_t>(layout.heaps.size())};
    std::ranges::copy(layout.types, std::begin(memory.memoryTypes));
    std::ranges::copy(layout.heaps, std::begin(memory.memoryHeaps));
    ANYGEMM_REPLACE(shim_, vkGetPhysicalDeviceProperties,
                    [kind = layout.kind](auto real, auto device, auto* properties) {
                      real(device, properties);
                      properties->deviceType = kind;
                    });
    ANYGEMM_REPLACE(shim_, vkGetPhysicalDeviceMemoryProperties,
                    [memory](auto /*real*/, auto /*device*/, auto* properties) { *properties = memory; });
    ANYGEMM_REPLACE(shim_, vkGetPhysicalDeviceMemoryProperties2,
                    [memory](auto /*real*/, auto /*device*/, auto* properties) {
                      properties->memoryProperties = memory;
                    });
    ANYGEMM_REPLACE(shim_, vkGetBufferMemoryRequirements2,
                    [memory](auto real, auto device, auto* info, auto* needs) {
                      real(device, info, needs);
                      needs->memoryRequirements.memoryTypeBits = (1U << memory.memoryTypeCount) - 1;
                    });
    ANYGEMM_REPLACE(shim_, vkAllocateMemory,
                    [this, memory](auto real, auto device, auto* info, auto* callbacks, auto* handle) {
                      heap_bytes[memory.memoryTypes[info->memoryTypeIndex].heapIndex] += info->allocationSize;
                      VkMemoryAllocateInfo first = *info;
                      first.memoryTypeIndex = 0;
                      return real(device, &first, callbacks, handle);
                    });
  }

  std::map<uint32_t, uint64_t> heap_bytes;

 private:
  Shim shim_;
};

bool is_software() { return device().facts().kind == DeviceKind::software; }

TEST_CASE("an integrated GPU's operands fill all of its heaps", "[device][runtime]") {
  if (!is_software()) SKIP("Only a software driver's memory can stand for any other");
  const MemoryLayout layout = GENERATE(kRadv, kCarveOut, kOneHeap);
  CAPTURE(layout.name);
  PretendedMemory memory(layout);
  Device gpu(Shim::options());
  CHECK(gpu.listing().memory_bytes == 96 * kUnit);
  std::vector<Buffer> buffers;
  const auto fill = [&] {
    while (buffers.size() < 100) buffers.push_back(gpu.allocate(kUnit));
  };
  CHECK_THROWS_AS(fill(), Error);
  CHECK(buffers.size() >= 88);
  for (uint32_t heap = 0; heap < layout.heaps.size(); ++heap)
    CHECK(memory.heap_bytes[heap] <= layout.heaps[heap].size);
}

TEST_CASE("a discrete GPU's operands stay in its own memory", "[device][runtime]") {
  if (!is_software()) SKIP("Only a software driver's memory can stand for any other");
  PretendedMemory memory(kDiscrete);
  Device gpu(Shim::options());
  CHECK(gpu.listing().memory_bytes == 32 * kUnit);
  const uint64_t before = memory.heap_bytes[1];
  const Buffer buffer = gpu.allocate(24 * kUnit);
  CHECK(memory.heap_bytes[0] >= 24 * kUnit);
  CHECK(memory.heap_bytes[1] == before);
}

TEST_CASE("memory that both sides see is written, and if cached read, without a staging copy",
          "[device][runtime]") {
  if (!is_software()) SKIP("Only a software driver's memory can stand for any other");
  const auto [layout, upload_copies, download_copies] =
      GENERATE(table<MemoryLayout, uint64_t, uint64_t>({{kRadv, 0, 1}, {kOneHeap, 0, 0}, {kDiscrete, 1, 1}}));
  CAPTURE(layout.name);
  const PretendedMemory memory(layout);
  Device gpu(Shim::options());
  const Buffer buffer = gpu.allocate(4000);
  const std::vector<std::byte> written(3000, std::byte{5});
  gpu.upload(buffer, 8, written);
  CHECK(gpu.counters().submissions == upload_copies);
  std::vector<std::byte> found(written.size());
  gpu.download(buffer, 8, found);
  CHECK(gpu.counters().submissions == upload_copies + download_copies);
  CHECK(found == written);

  // Transfers keep their places among the device's work.
  gpu.fill(buffer, 0, 4000, 0x07070707);
  gpu.upload(buffer, 8, written);
  gpu.fill(buffer, 8, 4, 0x09090909);
  gpu.download(buffer, 8, found);
  CHECK(found.front() == std::byte{9});
  CHECK(found.back() == std::byte{5});
}

}  // namespace
}  // namespace anygemm::test
