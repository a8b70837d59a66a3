// Stores a cache on disk: the driver's pipeline cache, or the verdicts of self-tests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/managed/options.h"
#include "host/managed/vulkan/logical_device.h"

namespace anygemm::host {

// The device and driver that a cache belongs to.
struct CacheIdentity {
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
  uint32_t driver_version = 0;
  std::array<uint8_t, VK_UUID_SIZE> uuid{};  // pipelineCacheUUID.
};

enum class CacheKind { pipelines, self_tests };

// Drivers trust what they are given, and some crash on a damaged cache, so it is wrapped in a header of our
// own. Numbers are little-endian:
//   "anygemmP", format version (4 bytes), vendor, device, driver version (4 each), UUID (16),
//   size of the data (8), FNV-1a of the data (8), data.
// No fault of the file or the disk is an error: it is logged, and the device goes on without the cache.
class CacheFile {
 public:
  static constexpr uint32_t kFormatVersion = 1;
  // Drivers never evict, so a cache that has grown past this starts afresh.
  static constexpr uint64_t kMaxDataBytes = uint64_t{128} << 20U;

  CacheFile(const std::filesystem::path& directory, const CacheIdentity& identity, Log log,
            CacheKind kind = CacheKind::pipelines);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Empty if the file is missing, damaged or foreign.
  std::vector<std::byte> load();
  // Replaces the file whole or not at all. Does nothing if it already holds `data`.
  void save(std::span<const std::byte> data);

 private:
  void warn(const std::string& what) const;

  std::filesystem::path path_;
  CacheIdentity identity_;
  Log log_;
  CacheKind kind_;
  std::vector<std::byte> header_on_disk_;
};

// Empty if the options ask for no cache, or there is no place for one. `device` must outlive it.
std::optional<CacheFile> cache_file_for(const LogicalDevice& device, const DeviceOptions& options,
                                        CacheKind kind);

}  // namespace anygemm::host
